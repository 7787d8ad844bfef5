"""The cells that stand for a missing value: the marks that programs write, and those that a study lists."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, product
from string import ascii_lowercase

import polars as pl
from polars import selectors

from equiprog.data.cells.columns import bare_numbers
from equiprog.data.readers.written import Written, columns_with
from equiprog.data.sources import EVERY_COLUMN, DataSource
from equiprog.spelling import folded

# "None", "Unknown" and "-" are absent on purpose: clinical tables use them for "no symptom", an answer and "negative".
MISSING_SPELLINGS = ("", "na", "n/a", "#n/a", "nan", "null", ".", "?")
DATABASES = (
    "\\N",
    "(null)",
    "[null]",
    "<null>",
    "{null}",
    "(missing)",
    "<missing>",
    "[missing]",
    "<blank>",
    "[blank]",
    "*Unspecified",
    "*Unknown",
    "*Not Applicable",
)
STATISTICS = (
    "<NA>",
    "NaT",
    "-NaN",
    "n.a.",
    "NA_character_",
    "NA_real_",
    "NA_integer_",
    "#NULL!",
    "._",
    *(f".{letter}" for letter in ascii_lowercase),
)
SPREADSHEETS = (
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!", "#ERROR!", "(blank)"),
    # As Excel writes them in German, French, Spanish, Italian, Portuguese and Dutch.
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#NOM?", "#N/D", "#¡DIV/0!", "#¡VALOR!"),
    *("#¡REF!", "#¡NUM!", "#VALORE!", "#VALOR!", "#N/B", "#DEEL/0!", "#WAARDE!"),
)
DASHES = "--"
REGISTRIES = (
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]", "[Unknown]", "[Discrepancy]"),
    *("[Pending]", "'--", DASHES, "Blank(s)"),
    # Those of HL7's and REDCap's codes that abbreviate nothing else.
    *("UNK", "ASKU", "NASK", "NAVU"),
)
MARKS = {"".join(mix) for word in MISSING_SPELLINGS for mix in product(*zip(word, word.upper(), strict=True))} | {
    spelling
    for mark in (*DATABASES, *STATISTICS, *SPREADSHEETS, *REGISTRIES)
    for spelling in (mark, mark.lower(), mark.upper(), mark.title(), mark.capitalize())
}


def without_marks(table: pl.DataFrame, names: Sequence[str], source: DataSource, written: Written) -> pl.DataFrame:
    """The table's columns go by position, and `names` are their own."""
    verbatim = set(map(folded, source.verbatim))
    kept = [column for column, name in zip(table.columns, names, strict=True) if verbatim and folded(name) in verbatim]
    # No mark ends in a digit.
    exact = selectors.string() & (selectors.by_name(kept) | selectors.by_index(list(written.numbered)))
    with_gaps = columns_with(table.select(exact), (pl.all() == "").any())
    # Beside ++, two dashes are a result.
    with_plus = table.select(written.columns_showing(table, "+"))
    signs = selectors.by_name(columns_with(with_plus, pl.all().str.contains(r"^[-+]*\+[-+]*$").any())) - exact
    table = table.with_columns(
        (selectors.string() - exact - signs).as_expr().replace(list(MARKS), None),
        signs.as_expr().replace(list(MARKS - {DASHES}), None),
        pl.col(with_gaps).replace("", None),
    )
    for words, columns in _listed(table, names, source):
        text = (selectors.string() & selectors.by_name(columns)).as_expr()
        listed = pl.element().str.to_lowercase().is_in([word.lower() for word in words])
        if found := set(chain(*chain(*table.select(text.unique().implode().list.filter(listed)).rows()))):
            table = table.with_columns(text.replace(list(found), None))
    return table


def without_codes(table: pl.DataFrame, names: Sequence[str], source: DataSource) -> pl.DataFrame:
    """The listed numbers, however they are written: -1 covers -1.0."""
    for words, columns in _listed(table, names, source):
        if codes := pl.Series(words).cast(pl.Float64, strict=False).drop_nulls().to_list():
            # In single precision, 99.9 is another number.
            single = pl.Series(codes).cast(pl.Float32).cast(pl.Float64).to_list()
            chosen, is_single = selectors.by_name(columns), selectors.by_dtype(pl.Float32)
            text = (chosen & selectors.string()).as_expr()
            # 9 999 and 999% are the codes too. Only a column with something other than plain numbers can have them.
            others = table.select(text.cast(pl.Float64, strict=False).null_count() > text.null_count())
            worded = selectors.by_name([column.name for column in others if column.item()])
            table = table.with_columns(
                _unless_in((chosen - is_single - worded).as_expr(), codes),
                _unless_in((chosen & is_single).as_expr(), single),
                *(_without_written(cells, codes) for cells in table.select(worded)),
            )
    return table


def _unless_in(cells: pl.Expr, codes: list[float]) -> pl.Expr:
    return pl.when(~cells.cast(pl.Float64, strict=False).is_in(codes).fill_null(False)).then(cells)


def _without_written(cells: pl.Series, codes: list[float]) -> pl.Series:
    distinct = pl.lit(cells.unique())
    coded = pl.select(distinct.filter(bare_numbers(distinct).cast(pl.Float64, strict=False).is_in(codes))).to_series()
    return cells.replace(coded, None) if len(coded) else cells


def _listed(table: pl.DataFrame, names: Sequence[str], source: DataSource) -> Iterator[tuple[list[str], list[str]]]:
    """Each list of `data.missing`, with the columns that it holds for."""
    if not source.missing:
        return
    lists, verbatim = dict(source.missing_by_column), set(map(folded, source.verbatim))
    columns = defaultdict(list)
    for column, name in zip(table.columns, names, strict=True):
        columns[folded(name)].append(column)
    if everywhere := lists.pop(EVERY_COLUMN, ()):
        yield list(everywhere), [column for key in columns.keys() - verbatim for column in columns[key]]
    for name, words in lists.items():
        # Where the file has both "Age" and "age", the difference is meant.
        if words and (found := [table.columns[names.index(name)]] if name in names else columns.get(folded(name))):
            yield list(words), found
