"""The names of a table's columns."""

import re
from collections import Counter, defaultdict

import polars as pl

from equiprog.data.readers.column_use import ColumnUse
from equiprog.errors import InputError
from equiprog.spelling import folded

REPEATED = re.compile(r"^\(repeated name \d+\) ")


def is_unnamed(column: str) -> bool:
    """It has no name of its own."""
    # The second is what pandas calls its row numbers once a file has been through it twice.
    return column.startswith(("(unnamed column ", "Unnamed: ", "__index_level_", "(repeated name "))


def told_apart(names: list[str]) -> list[str]:
    """The name stays at the end, where the guards look for the likes of "patient id"."""
    counts, seen, apart = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        apart.append(name if counts[name] == 1 else f"(repeated name {seen[name]}) {name}")
    return apart


def settled_names(written: list[str], table: pl.DataFrame, use: ColumnUse) -> dict[int, str]:
    """By position, the name of each column to keep. The names all differ.

    One that differs from a name in the study only in case or spacing takes that name.
    """
    names = [REPEATED.sub("", name).strip() or f"(unnamed column {place})" for place, name in enumerate(written, 1)]
    for position, name in enumerate(names, 1):
        # polars takes such a name for a regular expression, even in the methods of that one column.
        if name.startswith("^") and name.endswith("$"):
            raise InputError(f"The name of column {position} starts with ^ and ends with $. Remove one of them.")
    distinct = list(dict.fromkeys(names))
    spelling = dict(zip(distinct, _respelt(distinct, use.named), strict=True))
    kept = {place: spelling[name] for place, name in enumerate(names)}
    if len(distinct) == len(names):
        return kept
    places = defaultdict(list)
    for place, name in kept.items():
        places[name].append(place)
    for name, (first, *others) in places.items():
        # A join repeats its key, and then either column will do.
        if name in use.unread or all(table.to_series(first).equals(table.to_series(place)) for place in others):
            for place in others:
                del kept[place]
        elif name in use.named or re.fullmatch(r"[-+.,\d]+", name):
            # By position: in a file with no header, the names are a patient's values.
            raise InputError(
                f"Columns {first + 1} and {others[0] + 1} have the same name, and different values. "
                "Give each its own, and check that the first line holds the column names."
            )
    apart = told_apart(list(kept.values()))
    if len(set(apart)) < len(apart):
        raise InputError("Several columns have the same name. Give each its own.")
    return dict(zip(kept, apart, strict=True))


def _respelt(names: list[str], asked: tuple[str, ...]) -> list[str]:
    if (present := set(names)).issuperset(asked):
        return names
    keys = [folded(name) for name in names]
    # Where the file or the study has both "Age" and "age", the difference is meant.
    alike = Counter(keys) + Counter(folded(name) for name in present.intersection(asked))
    spelling = {folded(name): name for name in asked if alike[folded(name)] == 1}
    return [spelling.get(key, name) for key, name in zip(keys, names, strict=True)]
