"""Sex, age and ethnicity for the benchmark's episodes, each from its own admission."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from equiprog.data.readers.event_times import timestamps
from equiprog.data.readers.files import Files, base_name, find
from equiprog.data.readers.records import TEXT, TIME, WHOLE, Records, header_of, read_records
from equiprog.errors import InputError

RAW_TABLES = ("admissions.csv", "icustays.csv", "patients.csv")
# Best first: the episode files have codes, which file some ethnicities differently.
SOURCES = (r"all_stays\.csv", r"(?:admissions|icustays|patients)\.csv", r"\d+/stays\.csv", r"\d+/episode\d+\.csv")
# Each group, with the words that put a label in it. The first that fits counts, and any other label is "Other".
RACES = {
    "White": "WHITE",
    "Black": "BLACK",
    "Hispanic": "HISPANIC",
    "Asian": "ASIAN",
    "American Indian or Alaska Native": "AMERICAN INDIAN|ALASKAN? NATIVE",
    "Native Hawaiian or Pacific Islander": "HAWAIIAN|PACIFIC ISLANDER",
    "Other or unknown": "OTHER OR UNKNOWN",
    "Unknown": "UNKNOWN|NOT SPECIFIED|UNABLE TO OBTAIN|DECLINED",
}
ETHNICITY_CODES = {0: "OTHER OR UNKNOWN", 1: "ASIAN", 2: "BLACK", 3: "HISPANIC", 4: "WHITE"}
SEXES = {"F": "female", "M": "male", "1": "female", "2": "male", "3": "other", "0": None}
ADULT, OLDEST = 18, 90


def gather_demographics(paths: Iterable[Path]) -> dict[str, bytes]:
    for pattern in SOURCES:
        found = {
            match[1].lower(): content
            for path in paths
            for name, content in find(path, pattern).items()
            if (match := re.search(rf"(?:^|/)({pattern})$", name, re.IGNORECASE))
        }
        if found and (found.keys().isdisjoint(RAW_TABLES) or len(found) == len(RAW_TABLES)):
            return found
    raise InputError(
        "The task folders hold no sex, age or ethnicity. Set `data.demographics` to the benchmark's root folder, "
        "to its all_stays.csv, or to a folder with MIMIC's ADMISSIONS, ICUSTAYS and PATIENTS tables."
    )


def read_demographics(files: Files, by_stay_id: bool) -> pl.DataFrame:
    """One row for each `subject_id` and `episode` or, as MIMIC-IV is joined, for each `stay_id`."""
    name = base_name(next(iter(files)))
    if name.startswith("episode"):
        stays = _from_episodes(files)
    elif name in RAW_TABLES:
        stays = _from_mimic4(files) if by_stay_id else _numbered(_from_mimic3(files))
    else:
        stays = _numbered(_from_stays(files, by_stay_id))
    ethnicity = pl.col("ethnicity").str.to_uppercase()
    return stays.with_columns(
        sex=pl.col("gender").replace(SEXES),
        # MIMIC hides an age over 89 behind one of 91 or about 300.
        age=pl.col("age").clip(upper_bound=OLDEST),
        race=pl.coalesce(
            *(pl.when(ethnicity.str.contains(rf"\b({words})\b")).then(pl.lit(race)) for race, words in RACES.items()),
            pl.when(ethnicity.is_not_null()).then(pl.lit("Other")),
        ),
    )


def _numbered(eligible: pl.DataFrame) -> pl.DataFrame:
    return eligible.with_columns(episode=pl.col("intime").rank("ordinal").over("subject_id").cast(pl.Int64))


def _times(records: Records, column: str) -> pl.Series:
    times = timestamps(records.table[column])
    records.refuse(times.is_null(), f"{column!r} is not a date such as 2150-03-01 14:00:00. Correct it.")
    return times


def _ethnicity_column(content: bytes | memoryview) -> str:
    return "race" if "race" in header_of(content) else "ethnicity"


def _from_stays(files: Files, by_stay_id: bool) -> pl.DataFrame:
    ethnicity, stay = _ethnicity_column(next(iter(files.values()))), "stay_id" if by_stay_id else "icustay_id"
    kinds = {"subject_id": WHOLE, stay: WHOLE, "intime": TEXT, ethnicity: TEXT, "gender": TEXT, "age": TIME}
    records = read_records(files, kinds)
    records.require_unique(records.table[stay], "this stay")
    records.refuse(records["age"] < 0, "'age' is negative. Correct it; an age over 89 is 90.")
    return records.table.with_columns(intime=_times(records, "intime")).rename({ethnicity: "ethnicity"})


def _from_episodes(files: Files) -> pl.DataFrame:
    records = read_records(files, {"icustay": WHOLE, "ethnicity": WHOLE, "gender": TEXT, "age": TIME})
    records.refuse(~pl.Series(records.file).is_first_distinct(), "an episode has one line. Remove the others.")
    named = pl.Series(records.names).str.extract_groups(r"(?<subject_id>\d+)/episode(?<episode>\d+)").struct.unnest()
    return records.table.hstack(named.cast(pl.Int64, strict=False)[records.file]).with_columns(
        pl.col("ethnicity").replace_strict(ETHNICITY_CODES, default=None), stay_id="icustay"
    )


def _table(files: Files, name: str, key: str, **kinds: object) -> Records:
    records = read_records({name: files[name]}, {key: WHOLE, **kinds})
    records.require_unique(records.table[key], f"its {key!r}")
    return records


def _from_mimic3(files: Files) -> pl.DataFrame:
    """The stays that the benchmark finds eligible: adults, with one stay in the admission and no transfer."""
    places = dict.fromkeys(["first_wardid", "last_wardid", "first_careunit", "last_careunit"], TEXT)
    stays = _table(files, "icustays.csv", "icustay_id", subject_id=WHOLE, hadm_id=WHOLE, intime=TEXT, **places)
    patients = _table(files, "patients.csv", "subject_id", gender=TEXT, dob=TEXT)
    return (
        stays.table.with_columns(intime=_times(stays, "intime"))
        .filter(first_wardid=pl.col("last_wardid"), first_careunit=pl.col("last_careunit"))
        .join(_table(files, "admissions.csv", "hadm_id", ethnicity=TEXT).table, "hadm_id")
        .join(patients.table.with_columns(dob=_times(patients, "dob")), "subject_id")
        .with_columns(age=(pl.col("intime") - pl.col("dob")).dt.total_days(fractional=True) / 365)
        .filter(pl.col("hadm_id").is_unique(), pl.col("age") >= ADULT)
    )


def _from_mimic4(files: Files) -> pl.DataFrame:
    ethnicity = _ethnicity_column(files["admissions.csv"])
    return (
        _table(files, "icustays.csv", "stay_id", subject_id=WHOLE, hadm_id=WHOLE)
        .table.join(_table(files, "admissions.csv", "hadm_id", **{ethnicity: TEXT}).table, "hadm_id")
        .join(_table(files, "patients.csv", "subject_id", gender=TEXT, anchor_age=TIME).table, "subject_id")
        .rename({ethnicity: "ethnicity", "anchor_age": "age"})
    )
