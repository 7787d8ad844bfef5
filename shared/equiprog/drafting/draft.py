"""The draft's text. It quotes no cell but the outcome's values, and leaves empty what only the user can know."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from equiprog.data.cells.columns import Rows, as_floats
from equiprog.data.cells.kinds import Kind, kind_of, name_words
from equiprog.data.cohort.choices import answers, checkboxes, options_of
from equiprog.data.cohort.guards import id_columns
from equiprog.data.cohort.remedies import in_yaml
from equiprog.data.cohort.weights import looks_like_weight
from equiprog.data.groups import MISSING, MOST_GROUPS
from equiprog.data.readers.names import is_unnamed
from equiprog.drafting.exclusions import UNLESS_KNOWN, propose_exclusions
from equiprog.drafting.layout import layout_exclusions, propose_codes, propose_rows, with_choice_columns, without_codes
from equiprog.drafting.outcome import OutcomeProposal, propose_outcome
from equiprog.drafting.score import ScoreProposal, propose_scores
from equiprog.errors import InputError, suggestion

ATTRIBUTES = {
    "sex": r"\b(sex|gender)\b",
    "race": r"\brace\b",
    "ethnicity": r"\bethnic",
    "age": r"^(\w+ ?)??(\b|anchor|admission|patient)age( (years?|yrs|group|band|at \w+))?$",
    "insurance": r"\binsurance\b",
    "language": r"\blanguage\b",
}
AGE_EDGES = range(30, 100, 10)
CODE_NAME = re.compile(r"\b(code|type|icd\d*|drg|zip|site|ward|region|category)$")


def draft_study(
    table: pl.DataFrame, data: dict[str, str], outcome_column: str | None = None, doubtful: str | None = None
) -> str:
    """`doubtful` is a column whose decimal mark is unclear."""
    # As names, a patient's values must not be copied into a file that is meant for sharing.
    if 3 * pl.Series(table.columns).cast(pl.Float64, strict=False).count() > table.width:
        raise InputError("Many of its column names are numbers. Check that the first line holds the column names.")
    if outcome_column is not None and outcome_column not in table.columns:
        raise InputError(f"There is no column {outcome_column!r}. {suggestion(outcome_column, table.columns)}")
    rows = Rows(table, np.arange(table.height))
    kinds = {cells.name: kind_of(cells) for cells in table if cells.count() and not is_unnamed(cells.name)}
    outcome = propose_outcome(rows, kinds, outcome_column)
    taken = outcome.columns if outcome else []
    ids = [column for column in id_columns(table) if column not in taken]
    weights = [column for column in kinds if column not in taken and looks_like_weight(table[column])]
    kinds = {column: kind for column, kind in kinds.items() if column not in (*taken, *ids[:1], *weights)}
    usable: dict[str, Kind] = {column: kind for column, kind in kinds.items() if kind in (Kind.NUMBER, Kind.CATEGORY)}
    groups = _group_columns(table, usable)
    rows = with_choice_columns(replace(rows, patient_column=next(iter(ids), None)), groups.values())
    layout = outcome and propose_rows(rows, outcome, list(groups.values()), list(usable))
    if outcome and layout:
        rows, outcome = layout.rows, outcome.on(layout.rows)
    numbers = [column for column, kind in usable.items() if kind == Kind.NUMBER]
    categorical = _coded(table, [column for column in numbers if column not in groups.values()])
    named = [column for name, column in groups.items() if name != "age"]
    codes = propose_codes(rows, [column for column in (*numbers, *taken[1:]) if column not in (*categorical, *named)])
    rows = without_codes(rows, codes)
    others = {column: kind for column, kind in usable.items() if column not in groups.values()}
    excluded = layout_exclusions(layout, others) if layout else {}
    scores = propose_scores(rows, (name for name in numbers if name in others and name not in excluded), outcome)
    excluded |= {score.column: f"TODO: looks like another score. {UNLESS_KNOWN}" for score in scores[1:]}
    for score in scores[:1]:
        del others[score.column], usable[score.column], kinds[score.column]
    excluded |= propose_exclusions(rows, {name: kind for name, kind in others.items() if name not in excluded}, outcome)
    features = {column: kind for column, kind in usable.items() if column not in excluded}
    missing = {column: listed for column, listed in codes.items() if column not in excluded}
    if outcome and outcome.unknown:
        missing[outcome.column] = list(outcome.unknown)
    sections = [
        _comment(
            f"A draft, from {table.height:,} rows and {table.width:,} columns. "
            "Settle each TODO, then run `equiprog check` on it."
        ),
        [
            "data:",
            *(f"  {key}: {in_yaml(value)}" for key, value in data.items()),
            *_decimal(doubtful),
            *_missing(missing),
        ],
        _outcome(outcome),
        _score(scores[0]) if scores else [],
        _patient(table, ids),
        _weight(weights) if weights else [],
        [*_comment(f"TODO: confirm this. {layout.why}"), f"rows: {layout.setting}"] if layout else [],
        _groups(rows, groups, usable),
        _exclude(excluded, {column: kind for column, kind in kinds.items() if column not in usable}),
        _categorical([column for column in categorical if column in features]),
        _comment("To name a column in a clinician's words in the report, list it under `labels`."),
        _comment(
            f"TODO: {'boosting' if scores else 'the model'} reads the rest. "
            f"Exclude any that is not yet known when the prediction is made: {_listed(features)}."
        ),
    ]
    return "\n\n".join(text for lines in sections if (text := "\n".join(lines))) + "\n"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(in_yaml, names))


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, 118, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def _decimal(doubtful: str | None) -> Iterator[str]:
    if doubtful is not None:
        yield from _comment(
            f"TODO: the numbers in {in_yaml(doubtful)} have two readings. Write `comma` if 1.200 is twelve hundred and "
            "1,200 is 1.2, or `point` if it is the other way round.",
            "  ",
        )
        yield "  decimal:"


def _missing(codes: dict[str, list[str]]) -> Iterator[str]:
    if codes:
        yield from _comment(
            "TODO: these look like codes for unknown. Move any real value to `accept: [column=value]`.",
            "  ",
        )
        yield "  missing:"
        yield from (f"    {in_yaml(column)}: [{_listed(listed)}]" for column, listed in codes.items())


def _outcome(outcome: OutcomeProposal | None) -> Iterator[str]:
    if outcome is None:
        yield from _comment(
            "TODO: no column looks like an outcome. "
            "Name it here or, so that leaks are looked for too, draft again with `--outcome`."
        )
        yield "outcome:"
        return
    comment = f"TODO: confirm the outcome. {outcome.why}"
    if outcome.alternatives:
        comment += f" It could also be {_listed(outcome.alternatives)}: for that, draft again with `--outcome`."
    yield from _comment(comment)
    yield "outcome:"
    yield f"  {'event' if outcome.time else 'column'}: {in_yaml(outcome.column)}"
    if outcome.positive:
        yield f"  positive: [{_listed(outcome.positive)}]"
    else:
        yield f"  positive:  # TODO: list the values that are the event, of {_listed(outcome.classes)}."
    if outcome.may_compete:
        yield from _comment(
            f"TODO: of {_listed(outcome.may_compete)}, list the values that are a competing event, such as death of "
            "another cause. Write [] for none. Any other value that is not the event means that follow-up ended.",
            "  ",
        )
        yield "  competing:"
    if time := outcome.time:
        yield f"  time: {in_yaml(time.column)}  # Its name suggests follow-up, which differs between patients."
        if time.last_seen:
            yield f"  last_seen: {in_yaml(time.last_seen)}  # For the rows without the event, which lack that time."
        elif time.only_for_events:
            yield "  last_seen:  # TODO: rows without the event lack that time. Give how long they were followed."
        yield "  horizon:  # TODO: give the time by which the event counts, in that column's unit."


def _score(score: ScoreProposal) -> Iterator[str]:
    column = in_yaml(score.column)
    yield from _comment(
        f"TODO: {column} looks like an existing model's score, so this study judges it and tries to repair it. "
        "To train a new model instead, move it from `score` to `exclude`."
    )
    scale = [f"{key}: true" for key in ("points", "lower_is_riskier") if getattr(score, key)]
    yield f"score: {{column: {column}, {', '.join(scale)}}}" if scale else f"score: {column}"
    example = "{score: 5}" if score.points else "{risk: 0.15}"
    yield f"threshold:  # TODO: give the one in use, as in {example}. If there is none, the data chooses one."
    if score.has_gaps:
        yield "# TODO: rows without a score may differ from the others. Fill them in, or leave them out like this."
        yield f"drop_rows: {{{column}: [{MISSING}]}}"


def _patient(table: pl.DataFrame, ids: list[str]) -> Iterator[str]:
    if not ids:
        yield from _comment(
            "TODO: no column looks like a patient id. If a patient can have several rows, name the column of ids."
        )
        yield "patient:"
        return
    values = table.get_column(ids[0])
    repeats = values.drop_nulls().is_duplicated().any()
    yield from _comment(
        "It looks like a patient id, and "
        + ("repeats: the rows of a patient will stay in one fold." if repeats else "never repeats.")
        + (f" Other ids: {_listed(ids[1:])}." if ids[1:] else "")
        + (" TODO: fill in its empty cells, or drop those rows with `drop_rows`." if values.has_nulls() else "")
    )
    yield f"patient: {in_yaml(ids[0])}"


def _group_columns(table: pl.DataFrame, kinds: dict[str, Kind]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for name, pattern in ATTRIBUTES.items():
        fitting = [
            column
            for column, kind in kinds.items()
            if re.search(pattern, name_words(column))
            and column not in groups.values()
            and ((name == "age" and kind == Kind.NUMBER) or table.get_column(column).n_unique() <= MOST_GROUPS)
        ]
        if name != "age" and name not in map(name_words, fitting):
            fields = [field for field in checkboxes(table.columns) if re.search(pattern, name_words(field))]
            unused = [field for field in (*fields, name) if field not in (*groups.values(), *table.columns)]
            taken = {column for field in groups.values() for column in options_of(field, table.columns)}
            spread = [field for field in unused if answers(table, field)]
            fitting = spread[:1] or [column for column in fitting if column not in taken]
        if fitting:
            groups[name] = min(fitting, key=len)
    return groups


def _groups(rows: Rows, groups: dict[str, str], kinds: dict[str, Kind]) -> Iterator[str]:
    if not groups:
        yield "# TODO: no column is named like sex, race or age. List the columns of the groups to audit, as in [a, b]."
    else:
        yield "# The groups to audit, found by their columns' names. Add any others."
    yield "groups:"
    for name, column in groups.items():
        numbers = as_floats(rows.table.get_column(column)).drop_nulls().sort()
        if column not in kinds:
            yield from _choices(name, column, answers(rows.table.drop(column), column))
        elif name == "age" and kinds[column] == Kind.NUMBER and numbers.n_unique() > 2 * len(AGE_EDGES):
            # The outermost bands must hold somebody, and an age of ">89" reaches the last.
            oldest = numbers[-1] + (len(numbers) < rows.table.get_column(column).count())
            edges = [edge for edge in AGE_EDGES if numbers[0] < edge <= oldest] or [numbers[len(numbers) // 2]]
            yield f"  age: {{column: {in_yaml(column)}, bands: [{', '.join(f'{edge:g}' for edge in edges)}]}}"
        elif len(numbers) and kinds[column] == Kind.NUMBER:
            yield f"  {name}: {{column: {in_yaml(column)}, rename: {{}}}}  # TODO: name its codes, as in {{1: a}}."
        else:
            yield f"  {name}: {in_yaml(column)}"


def _choices(name: str, column: str, found: dict[str, pl.Series]) -> Iterator[str]:
    yield from _comment(
        f"{in_yaml(column)} is spread over {len(found)} columns, which are read as one: {_listed(found)}. "
        "A patient with several answers is in the group of that combination.",
        "  ",
    )
    if any(as_floats(cells).count() for cells in found.values()):
        yield f"  {name}: {{column: {in_yaml(column)}, rename: {{}}}}  # TODO: name its options, as in {{1: a}}."
    else:
        yield f"  {name}: {in_yaml(column)}"


def _weight(columns: list[str]) -> Iterator[str]:
    others = f" Others like it: {_listed(columns[1:])}." if columns[1:] else ""
    yield from _comment(f"TODO: this looks like a survey weight. Keep it to get figures for the population.{others}")
    yield f"weight: {in_yaml(columns[0])}"


def _exclude(excluded: dict[str, str], unused: dict[str, Kind]) -> Iterator[str]:
    for kind in dict.fromkeys(unused.values()):
        columns = _listed(column for column in unused if unused[column] == kind)
        yield from _comment(f"Left out without being listed, as {kind}: {columns}.")
    yield "exclude:"
    yield from (f"  - {in_yaml(column)}  # {why}" for column, why in excluded.items())


def _coded(table: pl.DataFrame, numbers: list[str]) -> list[str]:
    coded = []
    for column in numbers:
        text = table.get_column(column).cast(pl.String).str
        named = CODE_NAME.search(name_words(column)) and text.contains(r"^\d+(\.0)?$").all()
        if named or text.contains(r"^0\d").any():
            coded.append(column)
    return coded


def _categorical(coded: list[str]) -> Iterator[str]:
    if coded:
        yield "# TODO: by their names or their leading zeros, these numbers are codes. Remove any that is a quantity."
        yield f"categorical: [{_listed(coded)}]"
