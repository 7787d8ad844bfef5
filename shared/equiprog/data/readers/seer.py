"""What the two SEER formats share: the choice of cases, the outcome, and the groups."""

from collections.abc import Callable, Container, Mapping
from typing import cast

import numpy as np
import polars as pl
import pyarrow

from equiprog.arrays import Mask
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import OTHER_CAUSE, SeerAscii, SeerStat
from equiprog.errors import InputError, listing

SITE_CODES = {"breast": 26000, "lung": 22030}
UNKNOWN_MONTHS = frozenset(range(999, 10_000))
SEXES = {"1": "male", "2": "female"}
RACES = {"1": "White", "2": "Black", "3": "American Indian/Alaska Native", "4": "Asian", "7": "Other", "9": None}
ORIGINS = {"0": "Non-Hispanic", "1": "Hispanic"}
# Codes that stand in a measured field for "unknown", "not done" and the like.
SENTINELS: dict[str, Container[float]] = {
    "AGE_DX": (999,),
    "YR_BRTH": (),
    "YEAR_DX": (),
    "AGE_1REC": (99,),
    "EOD10_PN": (90, 95, 97, 98, 99),
    "EOD10_NE": (90, 95, 96, 97, 98, 99),
    "CSTUMSIZ": (888, *range(989, 1000)),
}
OUTCOME, BOOKKEEPING, TREATMENT = "gives the outcome away", "bookkeeping", "treatment, which follows the prediction"


def coded(labels: list[str | None]) -> pl.Series:
    return pl.Series(labels, dtype=pl.Enum(sorted({label for label in labels if label is not None})))


def as_codes(labels: pl.Series) -> pl.Series:
    """The labels are compared once here, and each recoding is then a look-up by position."""
    if labels.dtype == pl.Enum:
        return labels
    encoded = pyarrow.chunked_array(labels.cast(pl.String)).dictionary_encode().combine_chunks()
    return coded(encoded.dictionary.to_pylist()).alias(labels.name).gather(pl.Series(encoded.indices))


def per_label(labels: pl.Series, meaning: Callable[[str], object], dtype: type[pl.DataType]) -> pl.Series:
    """Applies `meaning` once to each distinct label. A null stays null."""
    codes = as_codes(labels)
    return pl.Series(labels.name, list(map(meaning, _distinct(codes))), dtype).gather(codes.to_physical())


def recoded(labels: pl.Series, meaning: Callable[[str], str | None]) -> pl.Series:
    """As `per_label`, with the result in codes."""
    codes = as_codes(labels)
    return coded(list(map(meaning, _distinct(codes)))).alias(labels.name).gather(codes.to_physical())


def _distinct(codes: pl.Series) -> pl.Series:
    return cast(pl.Enum, codes.dtype).categories


def as_numbers(labels: pl.Series) -> pl.Series:
    return labels.cast(pl.String).cast(pl.Float64, strict=False).fill_nan(None)


def measured(labels: pl.Series, sentinels: Container[float]) -> list[pl.Series]:
    """The numbers, and a column that tells apart the codes which stand in for one."""
    labels = as_codes(labels)
    distinct = _distinct(labels)
    numbers = {
        label: None if number in sentinels else number
        for label, number in zip(distinct, as_numbers(distinct.str.replace_all(",", "")), strict=True)
    }
    return [
        per_label(labels, numbers.get, pl.Float32),
        recoded(labels, lambda label: label if numbers[label] is None else "a number").alias(f"{labels.name} code"),
    ]


def select_cases(
    source: SeerAscii | SeerStat, count: int, at_site: Callable[[], pl.Series], year: Callable[[], pl.Series]
) -> tuple[Mask, dict[str, int]]:
    tests = {}
    if source.site != "all":
        tests[f"Not a {source.site} tumour"] = at_site()
    if source.years != "all":
        tests["Not diagnosed from {} to {}".format(*source.years)] = year().is_between(*source.years)
    keep, left_out = np.ones(count, np.bool_), {}
    for reason, passes in tests.items():
        fails = keep & ~passes.fill_null(False).to_numpy()
        keep, left_out[reason] = keep & ~fails, int(fails.sum())
    if not keep.any():
        raise InputError("No case has that site and those years. Set `data.site` or `data.years`; each may be `all`.")
    return keep, left_out


def require_fields(absent: Mapping[str, str], source: SeerAscii | SeerStat, study: CohortSettings) -> None:
    """`absent` has each column that cannot be made, with the field that it would come from."""
    needed = {study.patient, study.outcome.time, study.outcome.status_column}
    needed |= {grouping.column for grouping in study.groups.values()}
    needed |= {column for column, wanted in (("site", source.site), ("year", source.years)) if wanted != "all"}
    if lacking := [field for column, field in absent.items() if column in needed]:
        raise InputError(
            f"The export lacks {listing(lacking)}. `seer-ascii` reads the fixed-width research files with their .sas "
            "layout (November 2016), and `seerstat` reads SEER*Stat case listings. Export those fields too, or set "
            "`groups`, `outcome`, `data.site` and `data.years` so as to do without them."
        )


def with_other_deaths(cancer_death: pl.Series, other_death: pl.Series | None, study: CohortSettings) -> pl.Series:
    """A third value only where the study's outcome asks for it. For any other use, the column stays 0 or 1."""
    if study.outcome.event != "cancer_death" or not study.outcome.competing:
        return cancer_death
    if other_death is None:
        raise InputError(
            "The data has no vital status, so a death of another cause would pass for loss to follow-up, which "
            "overstates risk. Export the vital status too, or accept that with `outcome: {competing: []}`."
        )
    return cancer_death.cast(pl.String).set(other_death.fill_null(False), OTHER_CAUSE)


def constant_columns(table: pl.DataFrame) -> dict[str, str]:
    # A few rows rule most columns out.
    uniform = (column for column, *cells in zip(table, *table.head(20).rows(), strict=True) if len(set(cells)) == 1)
    return {column.name: "constant" for column in uniform if column.eq_missing(column[0]).all()}
