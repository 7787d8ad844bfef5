"""The `seerstat` format: a case listing exported from SEER*Stat, with or without its dictionary."""

import math
import re
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache, partial

import numpy as np
import polars as pl

from equiprog.data.readers import seer
from equiprog.data.readers.files import Files, find, is_collection
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.seerstat_export import Dictionary, read_dictionary, read_export
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import SeerStat
from equiprog.errors import InputError

# Each column that a study may need: the field to ask for, then the names it goes by, best first, as `_plain` has them.
ROLES = {
    "patient": ("Patient ID", "patient id$"),
    "months": ("Survival months", "survival months$"),
    "cancer_death": ("SEER cause-specific death classification", "seer cause specific death"),
    "any_death": ("Vital status recode", "vital status"),
    "sex": ("Sex", "sex$"),
    "age": ("Age at diagnosis", "age at diagnosis", "age recode with single.*90", "age recode.*90", "age recode"),
    "race": ("Race recode (W, B, AI, API)", "race recode w b", "race recode", "race and origin recode"),
    "origin": ("Origin recode NHIA", "origin recode nhia", "race and origin recode"),
    "site": ("Site recode ICD-O-3/WHO 2008", "site recode icd o 3"),
    "year": ("Year of diagnosis", "year of diagnosis$"),
}
BARRED = {
    seer.OUTCOME: r"survival|seer .*death class|vital status|cod to site|cause of death|(year|month) of (follow|death)"
    r"|total number of .*tumors|end calc|number of intervals",
    seer.BOOKKEEPING: r"patient id|record number|type of follow",
}
WITHHELD = {
    seer.TREATMENT: r"rx summ|reason no|radiation|chemotherapy|(site specific )?surgery|scope of reg|(months|time) from"
    r" diagnosis to treatment|cs .*eval",
    "known after diagnosis": r"diagnostic confirmation",
}
ALIKE = {
    "sex": r"sex\b",
    "race": r"race\b|ihs link",
    "origin": r"origin\b|race and origin|nhia",
    "age": r"age\b|year of birth",
}
MEASURED: dict[str, Container[float]] = {
    r"year of (diagnosis|birth)$|psa .*lab value": (),
    r"age at diagnosis": seer.SENTINELS["AGE_DX"],
    r"regional nodes positive": seer.SENTINELS["EOD10_PN"],
    r"regional nodes examined": seer.SENTINELS["EOD10_NE"],
    r"(cs )?tumor size": seer.SENTINELS["CSTUMSIZ"],
}

# By label, and by SEER's own code, which an unformatted variable shows.
CANCER_DEATHS = {r"dead$|dead attributable|1$": "1", r"alive|dead missing|n a not|[089]$": "0"}
ALIVE_OR_OTHER_CAUSE = {r"alive|0$": "0"}
DEATHS = {r"dead|[04]$": "1", r"alive|1$": "0"}
SEXES = {r"male$|1$": "male", r"female$|2$": "female"}
RACES = {rf"{code}$": race for code, race in seer.RACES.items()} | {
    r"(non hispanic )?white": "White",
    r"(non hispanic )?black": "Black",
    r"(non hispanic )?asian": "Asian",
    r"(non hispanic )?american indian": seer.RACES["3"],
    r"hispanic": "Hispanic",
    r"other": "Other",
    r"(non hispanic )?unknown": None,
}
ORIGINS = {r"non |0$": "Non-Hispanic", r"(spanish )?hispanic|1$": "Hispanic"}
FIRST_TUMOURS = {
    r"one primary only|1 st of 2 or more primaries|0?[01]$": "First primary",
    r"only one (state|non malignant)|1 st of 2 or more|6[01]$": "First non-malignant tumour",
}
MONTHS = re.compile(r"(?i)[\d,]+(\.0)?|unknown")
SITES = {"breast": "breast$|26000$", "lung": "lung and bronchus$|22030$"}


def gather(source: SeerStat) -> Files:
    if is_collection(source.path):
        raise InputError(f"{source.path.name} is a folder or archive. Set `data.path` to the exported file itself.")
    beside = source.path.with_name(source.path.name.removesuffix(".gz")).with_suffix(".dic")
    paths = {"path": source.path, "dictionary": source.dictionary or (beside if beside.is_file() else None)}
    return {key: b"".join(find(path, r"[^/]+\.dic").values()) for key, path in paths.items() if path}


def read(files: Files, source: SeerStat, study: CohortSettings) -> Reading:
    dictionary = read_dictionary("The .dic file", bytes(files["dictionary"])) if "dictionary" in files else Dictionary()
    if dictionary.kind != "Case Listing":
        raise InputError(f"It is a {dictionary.kind} session, which holds totals. Export a Case Listing session.")
    export = read_export(bytes(files["path"]), dictionary, source)
    # What a user has made from a variable may carry its name, but need not have its values.
    standard = [name for name in export.columns if not dictionary.bases.get(name)]
    found = {role: export[name] for role, (_, *names) in ROLES.items() if (name := _first(names, standard))}
    seer.require_fields({role: names[0] for role, names in ROLES.items() if role not in found}, source, study)
    # Each of these is recoded several times.
    found |= {role: seer.as_codes(found[role]) for role in ("months", "cancer_death", "any_death") if role in found}
    columns = {role: _role(role, labels, study) for role, labels in found.items() if role not in ("site", "year")}
    if "cancer_death" in found:
        of_no_cancer = _means(found["cancer_death"], ALIVE_OR_OTHER_CAUSE, "0")
        other_death = of_no_cancer & (columns["any_death"] == 1) if "any_death" in found else None
        columns["cancer_death"] = seer.with_other_deaths(columns["cancer_death"], other_death, study)
    keep, left_out = seer.select_cases(
        source,
        export.height,
        lambda: _means(found["site"], {SITES[source.site]: "1"}, "1"),
        lambda: seer.as_numbers(found["year"]),
    )

    fields = {column.name: column for labels in export for column in _features(labels, dictionary)}
    if "age" in found:
        fields[found["age"].name] = columns["age"]
    table = pl.DataFrame(fields | columns).filter(keep)
    return Reading(
        table,
        positions=np.flatnonzero(keep),
        left_out=left_out,
        withheld=seer.constant_columns(table)
        | _reasons(WITHHELD, fields, dictionary)
        | dict.fromkeys(columns, "repeats a field"),
        barred=_reasons(BARRED, fields, dictionary)
        | {"months": "outcome", "cancer_death": "outcome", "any_death": "outcome", "patient": "patient"},
        categorical=tuple(column.name for column in table if not column.dtype.is_numeric()),
        recoded={"race": found["race"].name} if "race" in found else {},
        alike=tuple((role, *_reasons({role: pattern}, fields, dictionary)) for role, pattern in ALIKE.items()),
    )


@lru_cache(4096)
def _plain(text: str) -> str:
    """Names change between submissions in case, punctuation and the years in brackets at their end."""
    return " ".join(re.findall(r"[a-z]+|\d+", re.sub(r"\(\d{4}[^)]*\)\s*$", "", text).lower()))


def _first(patterns: Iterable[str], names: list[str]) -> str | None:
    return next((name for pattern in patterns for name in names if re.match(pattern, _plain(name))), None)


def _reasons(patterns: dict[str, str], names: Iterable[str], dictionary: Dictionary) -> dict[str, str]:
    """A user-defined variable gives away whatever its source does."""
    return {
        name: reason
        for name in names
        for reason, pattern in patterns.items()
        if _first([pattern], [name, dictionary.bases.get(name, "")])
    }


def _meaning(label: str, meanings: Mapping[str, str | None]) -> str | None:
    """A label that fits no pattern keeps its own words."""
    return next((meanings[regex] for regex in meanings if re.match(regex, _plain(label))), label)


def _translated(labels: pl.Series, meanings: Mapping[str, str | None]) -> pl.Series:
    return seer.per_label(labels, partial(_meaning, meanings=meanings), pl.String)


def _means(labels: pl.Series, meanings: Mapping[str, str | None], *wanted: str) -> pl.Series:
    return seer.per_label(labels, lambda label: _meaning(label, meanings) in wanted, pl.Boolean)


def _features(labels: pl.Series, dictionary: Dictionary) -> list[pl.Series]:
    if _first(["sequence number"], [labels.name, dictionary.bases.get(labels.name, "")]):
        # A first tumour's number says whether others followed, which nobody knew at the time.
        return [_translated(labels, FIRST_TUMOURS)]
    for pattern, sentinels in MEASURED.items():
        if _first([pattern], [labels.name]) and not dictionary.bases.get(labels.name):
            return seer.measured(labels, sentinels)
    return [labels]


def _role(role: str, labels: pl.Series, study: CohortSettings) -> pl.Series:
    if role == "patient":
        return labels
    if role == "age":
        return _ages(labels, study)
    if role == "months":
        unreadable = seer.per_label(labels, lambda label: not MONTHS.fullmatch(label), pl.Boolean)
        _refuse(labels, unreadable, "a number of months")
        return seer.measured(labels, seer.UNKNOWN_MONTHS)[0]
    if role in ("cancer_death", "any_death"):
        meanings = CANCER_DEATHS if role == "cancer_death" else DEATHS
        _refuse(labels, ~_means(labels, meanings, "0", "1"), "one of SEER's labels")
        died = _means(labels, meanings, "1").cast(pl.Int8)
        # With no cause, a patient who was followed to the horizon still lived to it.
        return died.fill_null(0) if role == "cancer_death" else died
    return _translated(labels, SEXES if role == "sex" else RACES if role == "race" else ORIGINS)


def _refuse(labels: pl.Series, rows: pl.Series, expected: str) -> None:
    if rows.any():
        raise InputError(
            f"{labels.name!r} is not {expected} in {rows.sum():,} rows (first in row {rows.arg_true()[0] + 1} below "
            "the header). Export it again, with labels."
        )


def _ages(labels: pl.Series, study: CohortSettings) -> pl.Series:
    """The first number of labels such as "57 years", "55-59 years" and "90+ years"."""
    edges = [edge for grouping in study.groups.values() if grouping.column == "age" for edge in grouping.bands]

    def youngest(label: str) -> int | None:
        if not (span := re.match(r"(<?)(\d{1,3})(?:-(\d{1,3})|(\+))?", label)) or span[2] == "999":
            return None
        low, high = (0, int(span[2]) - 1) if span[1] else (int(span[2]), int(span[3] or span[2]))
        if cut := [edge for edge in edges if low < edge <= (math.inf if span[4] else high)]:
            raise InputError(
                f"The band edge {cut[0]:g} falls within one of the age groups of {labels.name!r}. "
                "Export finer ages, or give `groups.age` bands that end where those groups do."
            )
        return low

    return seer.per_label(labels, youngest, pl.Float64)
