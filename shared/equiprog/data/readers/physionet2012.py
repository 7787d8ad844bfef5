"""The `physionet2012` format: the first 48 hours of ICU stays, one file each, and who died in hospital."""

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.data.readers.discretise import discretise
from equiprog.data.readers.files import Files, below, collect
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.records import LABEL, NUMBER, WHOLE, Records, by_label, read_records
from equiprog.data.series import Channel, Series
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import Physionet2012
from equiprog.errors import InputError

HOURS = 48
UNKNOWN = -1
MEASURED = (
    *("Albumin", "ALP", "ALT", "AST", "Bilirubin", "BUN", "Cholesterol", "Creatinine", "DiasABP", "FiO2", "GCS"),
    *("Glucose", "HCO3", "HCT", "HR", "K", "Lactate", "Mg", "MAP", "MechVent", "Na", "NIDiasABP", "NIMAP", "NISysABP"),
    *("PaCO2", "PaO2", "pH", "Platelets", "RespRate", "SaO2", "SysABP", "Temp", "TroponinI", "TroponinT", "Urine"),
    *("WBC", "Weight"),
)
DESCRIPTORS = {"Age": "age", "Gender": "sex", "Height": "height", "ICUType": "icu_type"}
PARAMETERS = (*MEASURED, *DESCRIPTORS, "RecordID")
SEXES = {0: "female", 1: "male"}
ICU_TYPES = {1: "coronary", 2: "cardiac surgery", 3: "medical", 4: "surgical"}


def gather(source: Physionet2012) -> Files:
    stays = collect("path", source.path, r"\d+\.txt", "132539.txt")
    return stays | collect("outcomes", source.outcomes, r"outcomes[^/]*\.txt", "Outcomes-a.txt")


def read(files: Files, source: Physionet2012, study: CohortSettings) -> Reading:
    records = read_records(below("path", files), {"Time": LABEL, "Parameter": LABEL, "Value": NUMBER})
    records.require("Time")
    hours, count = _hours(records), len(records.names)
    parameter = by_label(records.table["Parameter"], {name: code for code, name in enumerate(PARAMETERS)})
    value = np.where(records["Value"] == UNKNOWN, np.nan, records["Value"])
    in_series = parameter < len(MEASURED)
    channels, lengths = [Channel(name=name) for name in MEASURED], np.full(count, HOURS)
    measurements = np.where(in_series, parameter, 0).astype(np.uint8), np.where(in_series, value, np.nan)
    # Only ventilation is ever recorded, never its absence.
    stays = discretise(channels, lengths, records.file, hours, [measurements], normal={"MechVent": 0})
    described = {}
    for name, column in DESCRIPTORS.items():
        rows = np.flatnonzero((parameter == PARAMETERS.index(name)) & (hours == 0))
        described[column] = np.full(count, np.nan, np.float32)
        described[column][records.file[rows]] = value[rows]
    patient = pl.Series("patient", records.names).str.extract(r"^(\d*)")
    table = pl.DataFrame(described, nan_to_null=True).with_columns(
        patient,
        pl.col("sex").replace_strict(SEXES, default=None),
        pl.col("icu_type").replace_strict(ICU_TYPES, default=None),
        # New patients have none yet.
        died=_deaths(below("outcomes", files), patient, records.names) if source.outcomes else None,
    )
    ignored = {
        "Measurements of a parameter that the format does not have": int(np.isnan(parameter).sum()),
        "Measurements after the prediction time": int((hours > HOURS).sum()),
    }
    return Reading(table, Series(stays, np.arange(count), lengths, hourly=False), ignored=ignored)


def _hours(records: Records) -> Floats:
    times = records.table["Time"]
    written = times.unique().cast(pl.String)
    parts = written.str.extract_groups(r"^([0-9]{1,4}):([0-5][0-9])$").struct.unnest().cast(pl.Float64)
    hours = by_label(times, dict(zip(written, parts["1"] * 60 + parts["2"], strict=True))).astype(np.float64) / 60
    records.refuse(np.isnan(hours), "'Time' is not hours and minutes since admission, as in 07:30. Correct it.")
    return hours


def _deaths(files: Files, patient: pl.Series, names: list[str]) -> pl.Series:
    outcomes = read_records(files, {"RecordID": WHOLE, "In-hospital_death": NUMBER})
    outcomes.require("RecordID")
    listed, present = outcomes.table["RecordID"], patient.cast(pl.Int64, strict=False)
    outcomes.require_unique(listed, "this record")
    if (unlisted := ~present.is_in(listed.implode()).fill_null(False)).any():
        raise InputError(
            f"{names[unlisted.arg_true()[0]]} has no line in {', '.join(outcomes.names)} ({unlisted.sum():,} of "
            f"{len(names):,} files have none). List each set's outcomes file in `data.outcomes`."
        )
    outcomes.refuse(
        ~listed.is_in(present.implode()), "this record has no file. Add its set to `data.path`, or remove the line."
    )
    return present.replace_strict(listed, outcomes.classes("In-hospital_death"))
