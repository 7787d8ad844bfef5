"""The `physionet2019` format: one file for each ICU stay, with a line and a sepsis label for each hour."""

import numpy as np
import polars as pl

from equiprog.data.readers.discretise import discretise
from equiprog.data.readers.files import Files, below, collect
from equiprog.data.readers.physionet2012 import SEXES
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.records import NUMBER, read_records
from equiprog.data.series import Channel, Series
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import Physionet2019
from equiprog.errors import InputError

MEASURED = (
    *("HR", "O2Sat", "Temp", "SBP", "MAP", "DBP", "Resp", "EtCO2", "BaseExcess", "HCO3", "FiO2", "pH", "PaCO2"),
    *("SaO2", "AST", "BUN", "Alkalinephos", "Calcium", "Chloride", "Creatinine", "Bilirubin_direct", "Glucose"),
    *("Lactate", "Magnesium", "Phosphate", "Potassium", "Bilirubin_total", "TroponinI", "Hct", "Hgb", "PTT", "WBC"),
    *("Fibrinogen", "Platelets", "ICULOS"),
)
DESCRIPTORS = ("Age", "Gender", "Unit1", "Unit2", "HospAdmTime")


def gather(source: Physionet2019) -> Files:
    return collect("path", source.path, r"[^/]+\.psv", "p000001.psv")


def read(files: Files, source: Physionet2019, study: CohortSettings) -> Reading:
    kinds = dict.fromkeys([*MEASURED, *DESCRIPTORS, "SepsisLabel"], NUMBER)
    records = read_records(below("path", files), kinds, delimiter="|", missing="NaN")
    stay = records.file
    lengths = np.bincount(stay, minlength=len(records.names))
    if not lengths.all():
        raise InputError(f"{records.names[lengths.argmin()]}, line 2: the file has no hours. Fetch it again.")
    first = lengths.cumsum() - lengths
    # Many records begin some hours into the stay, so a row's hour is its place in the record.
    hours, in_icu = np.arange(1, len(stay) + 1) - first[stay], records["ICULOS"]
    records.refuse(in_icu != in_icu[first][stay] + hours - 1, "'ICULOS' does not rise by 1. Give each hour one line.")
    channels, columns = [Channel(name=name) for name in MEASURED], (records[name] for name in MEASURED)
    stays = discretise(channels, lengths, stay, hours.astype(np.float64), enumerate(columns))
    # From the first line alone: a later one is not known at the first prediction.
    described = records.table.select(DESCRIPTORS)[first].select(
        patient=pl.Series(records.names).str.replace(r"(?i)\.psv$", ""),
        age="Age",
        sex=pl.col("Gender").replace_strict(SEXES, default=None),
        icu_type=pl.when(Unit1=1).then(pl.lit("medical")).when(Unit2=1).then(pl.lit("surgical")),
        hospital_admission="HospAdmTime",
    )
    table = described[stay].with_columns(sepsis=records.classes("SepsisLabel"))
    return Reading(table, Series(stays, stay, hours, hourly=True))
