"""The 17 channels of mimic3-benchmarks (Harutyunyan et al. 2019), in its order and spelling."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Integers
from equiprog.data.readers.discretise import discretise
from equiprog.data.readers.files import Files
from equiprog.data.readers.records import LABEL, NUMBER, TIME, by_label, read_records
from equiprog.data.series import Channel, Stays
from equiprog.errors import InputError


class Coded(NamedTuple):
    normal: str
    levels: str  # with bars between them


# A number's entry is its normal value, which stands in until the first measurement.
CHANNELS: dict[str, float | Coded] = {
    "Capillary refill rate": Coded("0.0", "0.0|1.0"),
    "Diastolic blood pressure": 59,
    "Fraction inspired oxygen": 0.21,
    "Glascow coma scale eye opening": Coded(
        "4 Spontaneously", "To Pain|3 To speech|1 No Response|4 Spontaneously|None|To Speech|Spontaneously|2 To pain"
    ),
    "Glascow coma scale motor response": Coded(
        "6 Obeys Commands",
        "1 No Response|3 Abnorm flexion|Abnormal extension|No response|4 Flex-withdraws|Localizes Pain|"
        "Flex-withdraws|Obeys Commands|Abnormal Flexion|6 Obeys Commands|5 Localizes Pain|2 Abnorm extensn",
    ),
    "Glascow coma scale total": Coded("15", "11|10|13|12|15|14|3|5|4|7|6|9|8"),
    "Glascow coma scale verbal response": Coded(
        "5 Oriented",
        "1 No Response|No Response|Confused|Inappropriate Words|Oriented|No Response-ETT|5 Oriented|"
        "Incomprehensible sounds|1.0 ET/Trach|4 Confused|2 Incomp sounds|3 Inapprop words",
    ),
    "Glucose": 128,
    "Heart Rate": 86,
    "Height": 170,
    "Mean blood pressure": 77,
    "Oxygen saturation": 98,
    "Respiratory rate": 19,
    "Systolic blood pressure": 118,
    "Temperature": 36.6,
    "Weight": 81,
    "pH": 7.4,
}


def read_stays(files: Files, lengths: Integers, rename: Mapping[str, str]) -> tuple[Stays, dict[str, int]]:
    """The first `lengths` hours of each file, and the counts of what was skipped."""
    kinds = {name: LABEL if isinstance(kind, Coded) else NUMBER for name, kind in CHANNELS.items()}
    records = read_records(files, {"Hours": TIME} | kinds)
    records.require("Hours")
    channels, columns, normal, ignored, unused = [], [], {}, {}, set(rename)
    for name, kind in CHANNELS.items():
        if isinstance(kind, Coded):
            levels, codes = _merged(kind.levels.split("|"), rename)
            channels.append(Channel(name=name, levels=levels))
            columns.append(by_label(records.table[name], codes))
            normal[name], unused = float(codes[kind.normal]), unused - codes.keys()
            unknown = int(np.isnan(columns[-1]).sum()) - records.table[name].null_count()
            ignored[f"Values of {name!r} that are none of its levels"] = unknown
        else:
            channels.append(Channel(name=name))
            columns.append(records[name])
            normal[name] = kind
    if unused:
        raise InputError(f"`data.rename` has {min(unused)!r}, but neither it nor its new name is a channel's level.")
    return discretise(channels, lengths, records.file, records["Hours"], enumerate(columns), normal), ignored


def _merged(usual: list[str], rename: Mapping[str, str]) -> tuple[tuple[str, ...], dict[str, int]]:
    """The levels after renaming, and the position that each spelling has among them."""
    levels = tuple(dict.fromkeys(rename.get(level, level) for level in usual))
    renamed = {level: level for level in usual} | dict(rename)
    codes = {old: levels.index(new) for old, new in renamed.items() if new in levels}
    # Whether a whole number is written 15 or 15.0 depends on the pandas that built the files.
    whole = {old.removesuffix(".0"): code for old, code in codes.items() if old.removesuffix(".0").isdigit()}
    return levels, whole | {f"{old}.0": code for old, code in whole.items()} | codes
