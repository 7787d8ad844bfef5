"""Simulated inputs in each clinical format. Each writer returns the keys of a study that reads them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from equiprog.data.readers import physionet2012, physionet2019, seer, seer_ascii
from equiprog.data.readers.mimic3_channels import CHANNELS, Coded
from equiprog.data.series import runs

Keys = dict[str, Any]
ETHNICITIES = ("WHITE", "WHITE", "WHITE - RUSSIAN", "BLACK/AFRICAN AMERICAN", "HISPANIC OR LATINO", "ASIAN", "OTHER")


def _write_each(paths: Iterable[Path], table: pl.DataFrame, lengths: np.ndarray, **options: Any) -> None:
    """Cuts one rendering of the table into files with these numbers of rows."""
    text = table.write_csv(**options).encode()
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))[np.append(0, lengths.cumsum())] + 1
    for path, start, end in zip(paths, ends[:-1], ends[1:], strict=True):
        path.write_bytes(text[: ends[0]] + text[start:end])


def _sparse(random: np.random.Generator, choices: pl.Series, rows: int, share: float) -> pl.Series:
    padded = choices.extend_constant(None, round(len(choices) * (1 / share - 1)))
    return padded.gather(random.integers(len(padded), size=rows, dtype=np.int32))


def _around(normal: float) -> pl.Series:
    return pl.Series(normal * np.linspace(0.7, 1.3, 60)).round(2).cast(pl.String)


def _times(random: np.random.Generator, hours: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each stay, `rows` rising times within its `hours`."""
    return (runs(np.zeros_like(rows), rows) + random.random(rows.sum())) * np.repeat(hours / rows, rows)


def _stay_lengths(random: np.random.Generator, stays: int, mean: float) -> np.ndarray:
    return 8 + random.exponential(mean - 7.5, stays).astype(np.int64)


def write_mimic3(folder: Path, stays: int, hourly: bool = False, mean_hours: float = 76) -> Keys:
    """An hourly task has a sample for each hour from the fifth. A racing heart foretells death."""
    random, ids = np.random.default_rng(0), pl.Series(np.arange(stays) + 10_000)
    task = folder / ("decompensation" if hourly else "in-hospital-mortality")
    hours = _stay_lengths(random, stays, mean_hours) if hourly else np.full(stays, 48)
    died, rows = random.random(stays) < 0.2, hours * 3 // 2
    columns = {"Hours": pl.Series(_times(random, hours, rows))}
    for name, kind in CHANNELS.items():
        choices = pl.Series(kind.levels.split("|")) if isinstance(kind, Coded) else _around(kind)
        columns[name] = _sparse(random, choices, rows.sum(), 0.35)
    columns["Heart Rate"] = pl.Series(random.integers(60, 100, rows.sum()) + 25 * np.repeat(died, rows))
    part, names = random.choice(["train", "val", "test"], stays, p=[0.7, 0.15, 0.15]), ids.cast(str)
    names += "_episode1_timeseries.csv"
    for directory in task / "train", task / "test", folder / "root":
        directory.mkdir(parents=True, exist_ok=True)
    paths = (task / ("test" if split == "test" else "train") / name for split, name in zip(part, names, strict=True))
    _write_each(paths, pl.DataFrame(columns), rows)

    samples = pl.DataFrame({"stay": names, "y_true": died.astype(int), "part": part, "hours": hours})
    if hourly:
        samples = samples[np.repeat(np.arange(stays), hours - 4)]
        samples.insert_column(1, pl.Series("period_length", runs(np.full(stays, 5), hours - 4), pl.Float64))
        samples = samples.with_columns(pl.col("y_true") * (pl.col("hours") - pl.col("period_length") < 24))
    for (split,), listed in samples.drop("hours").sample(fraction=1, shuffle=True, seed=0).group_by("part"):
        listed.drop("part").write_csv(task / f"{split}_listfile.csv", float_precision=6)
    demographics = {"ETHNICITY": random.choice(ETHNICITIES, stays), "GENDER": random.choice(["F", "M"], stays)}
    demographics |= {"SUBJECT_ID": ids, "ICUSTAY_ID": ids + 200_000, "AGE": random.uniform(18, 89, stays)}
    pl.DataFrame(demographics).with_columns(INTIME=pl.lit("2150-03-01 14:00:00")).write_csv(
        folder / "root" / "all_stays.csv"
    )
    return {"preset": "decomp" if hourly else "ihm", "data": {"path": str(task)}}


def _measurements(stays: int, each: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    random, rows = np.random.default_rng(0), np.full(stays, each)
    described = {"patient": np.arange(stays) + 100_000, "sex": random.integers(2, size=stays)}
    described |= {"age": random.integers(18, 91, stays), "died": (random.random(stays) < 0.2).astype(int)}
    measured = {
        "patient": np.repeat(described["patient"], each),
        "minute": (60 * _times(random, np.full(stays, 48), rows)).astype(np.int64),
        "variable": _sparse(random, pl.Series(physionet2012.MEASURED), rows.sum(), 1),
        "value": _sparse(random, _around(80), rows.sum(), 1),
    }
    return pl.DataFrame(described), pl.DataFrame(measured)


def write_physionet2012(folder: Path, stays: int, each: int = 440) -> Keys:
    described, measured = _measurements(stays, each)
    place, clock = (
        pl.int_range(pl.len()) % each,
        pl.Series([f"{minute // 60:02}:{minute % 60:02}" for minute in range(2880)]),
    )
    lines = measured.select(
        Time=pl.when(place < 2).then(pl.lit("00:00")).otherwise(clock.gather(measured["minute"])),
        Parameter=place.replace_strict({0: "Age", 1: "Gender"}, default=pl.col("variable")),
        Value="value",
    )
    for line, column in enumerate(["age", "sex"]):
        lines = lines.with_columns(lines["Value"].scatter(np.arange(stays) * each + line, described[column].cast(str)))
    (folder / "set-a").mkdir(parents=True)
    _write_each((folder / "set-a" / f"{patient}.txt" for patient in described["patient"]), lines, np.full(stays, each))
    described.select(RecordID="patient", **{"In-hospital_death": "died"}).write_csv(folder / "Outcomes-a.txt")
    paths = {"path": str(folder / "set-a"), "outcomes": str(folder / "Outcomes-a.txt")}
    return {"data": {"format": "physionet2012", **paths}}


def write_events(folder: Path, stays: int, each: int = 440) -> Keys:
    described, measured = _measurements(stays, each)
    admitted = pl.datetime(2150, 1, 1) + pl.duration(hours=pl.col("patient") - 100_000)
    ended = admitted + pl.duration(hours=pl.lit(pl.Series(_stay_lengths(np.random.default_rng(1), stays, 400))))
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in {
        "stays": described.with_columns(admitted=admitted, left=ended),
        "events": measured.with_columns(time=admitted + pl.duration(minutes="minute")).drop("minute"),
    }.items():
        table.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    data = {"format": "events", "path": str(folder / "events.csv"), "stays": str(folder / "stays.csv")}
    return {"data": data | {"start": "admitted", "end": "left"}, "outcome": "died", "groups": ["sex"]}


def write_physionet2019(folder: Path, stays: int, mean_hours: float = 72) -> Keys:
    random = np.random.default_rng(0)
    hours = _stay_lengths(random, stays, mean_hours)
    hour, stay = runs(np.ones_like(hours), hours), np.repeat(np.arange(stays), hours)
    columns = {
        name: _sparse(random, _around(80).cast(pl.Categorical), len(stay), 0.9 if place < 7 else 0.08)
        for place, name in enumerate(physionet2019.MEASURED)
    }
    columns |= {name: pl.Series(random.integers(2, size=stays)[stay]) for name in physionet2019.DESCRIPTORS}
    septic = (random.random(stays) < 0.2)[stay] & (hours[stay] - hour < 6)
    others = {"Age": random.integers(18, 90, stays)[stay], "ICULOS": hour, "SepsisLabel": septic.astype(np.int8)}
    (folder / "setA").mkdir(parents=True)
    paths = (folder / "setA" / f"p{number:06}.psv" for number in range(stays))
    _write_each(paths, pl.DataFrame(columns | others), hours, separator="|", null_value="NaN")
    return {"data": {"format": "physionet2019", "path": str(folder / "setA")}}


def write_seer(folder: Path, records: int, site: str = "breast") -> Keys:
    """As wide as the real records, with about as many fields and levels. The older a patient, the likelier to die."""
    random = np.random.default_rng(0)

    def sampled(codes: Iterable[int]) -> np.ndarray:
        listed = np.array(list(codes))
        return listed[random.integers(len(listed), size=records, dtype=np.int16)]

    age = sampled(range(20, 100))
    died = random.random(records) < age / 250
    others = " ".join([seer_ascii.CATEGORICAL, *seer_ascii.BARRED.values(), *seer_ascii.WITHHELD.values()]).split()
    fields = {name: (2 + place % 2, range(5 + place % 20)) for place, name in enumerate([*others, *seer.SENTINELS])}
    fields |= {
        "PUBCSNUM": (8, np.arange(records) * 9 // 10),
        "REG": (10, [1501]),
        "SITERWHO": (5, [seer.SITE_CODES[site]]),
        "YEAR_DX": (4, range(2004, 2010)),
        "CSTUMSIZ": (3, [*range(60), 990, 999]),
        "AGE_DX": (3, age),
        "SEX": (1, [1, 2]),
        "RAC_RECY": (1, [1, 1, 1, 1, 2, 4]),
        "ORIGRECB": (1, [0, 0, 0, 1]),
        "VSRTSADX": (1, died.astype(np.int8)),
        "SRV_TIME_MON": (4, np.where(died, sampled(range(60)), sampled(range(55, 130)))),
    }
    length = max(362, sum(width for width, _ in fields.values()))
    characters, layout, start = np.full((length + 1, records), ord("0"), np.uint8), [], 0
    for name, (width, codes) in fields.items():
        values = codes if isinstance(codes, np.ndarray) else sampled(codes)
        for place in range(len(str(values.max()))):
            characters[start + width - 1 - place] += (values // 10**place % 10).astype(np.uint8)
        layout.append(f"    @ {start + 1:<3} {name:<20} $char{width}.  /* simulated */")
        start += width
    if length > start:
        layout.append(f"    @ {start + 1} FILLER $char{length - start}. ;")
    characters[-1] = ord("\n")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / seer_ascii.SITE_FILES[site]).open("wb") as file:
        for first in range(0, records, 4000):
            file.write(characters[:, first : first + 4000].T.tobytes())
    (folder / "layout.sas").write_text("\n".join(["data in;", "  input", *layout, ""]))
    return {"preset": "bcs" if site == "breast" else "lcs", "data": {"path": str(folder)}}


def write_seerstat(folder: Path, records: int) -> Keys:
    """A case listing with labels, and no dictionary."""
    random = np.random.default_rng(0)
    fields = {
        "Survival months": [f"{months:04}" for months in range(130)],
        "SEER cause-specific death classification": ["Dead (attributable to this cancer dx)", *["Alive"] * 4],
        "Sex": ["Female", "Male"],
        "Age recode with single ages and 90+": [f"{age} years" for age in range(20, 90)],
        "Race recode (W, B, AI, API)": ["White", "White", "Black", "Asian or Pacific Islander"],
        "Origin recode NHIA (Hispanic, Non-Hisp)": ["Spanish-Hispanic-Latino", "Non-Spanish-Hispanic-Latino"],
        "Sequence number": ["One primary only", "1st of 2 or more primaries", "2nd of 2 or more primaries"],
        "CS tumor size (2004-2015)": [*(f"{size:03}" for size in range(60)), "999", "Blank(s)"],
        "Grade": ["Well differentiated; Grade I", "Moderately differentiated; Grade II", "Unknown"],
    }
    columns = {name: _sparse(random, pl.Series(labels), records, 1) for name, labels in fields.items()}
    dead = columns[CAUSE].str.starts_with("Dead").to_numpy() | (random.random(records) < 0.1)
    columns["Vital status recode (study cutoff used)"] = pl.Series(np.where(dead, "Dead", "Alive"))
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"Patient ID": np.arange(records) + 10**7} | columns).write_csv(folder / "export.csv")
    return {"data": {"format": "seerstat", "path": str(folder / "export.csv")}}


CAUSE, RACE = "SEER cause-specific death classification", "Race recode (W, B, AI, API)"
LISTING = {
    "Patient ID": [f"{number:08}" for number in range(8)],
    "Survival months": ["0020", "0070"] * 3 + ["0020", "Unknown"],
    CAUSE: ["Dead (attributable to this cancer dx)", "Alive or dead of other cause"] * 3 + ["N/A not seq 0-59", "Dead"],
    "Vital status recode (study cutoff used)": ["Dead", "Alive"] * 4,
    "Sex": ["Female", "Male"] * 4,
    "Age recode with <1 year olds and 90+": ["00 years", "55-59 years", "90+ years", "Unknown"] * 2,
    RACE: ["White", "Asian or Pacific Islander", "Unknown", "Never met"] * 2,
    "Origin recode NHIA (Hispanic, Non-Hisp)": ["Spanish-Hispanic-Latino", "Non-Spanish-Hispanic-Latino"] * 4,
    "Sequence number": ["One primary only", "1st of 2 or more primaries"] * 4,
    "CS tumor size (2004-2015)": ["020", "999", "Blank(s)", "035"] * 2,
    "COD to site recode": ["Breast", "Alive"] * 4,
    "Chemotherapy recode (yes, no/unk)": ["Yes", "No/Unknown"] * 4,
}


def listing_keys(path: Path) -> Keys:
    return {"data": {"format": "seerstat", "path": path}} | {"protocol": {"folds": 3}}


def write_small_listing(folder: Path) -> Keys:
    folder.mkdir()
    pl.DataFrame(LISTING).write_csv(folder / "export.csv")
    names = (f"Var{number}Name={name}" for number, name in enumerate(LISTING, 1))
    (folder / "export.dic").write_text("\n".join(["[Export Options]", "Field delimiter=comma", "[Variables]", *names]))
    return listing_keys(folder / "export.csv")


WRITERS = {
    "physionet2012": lambda folder: write_physionet2012(folder, 30, each=8),
    "physionet2019": lambda folder: write_physionet2019(folder, 30, mean_hours=9),
    "mimic3-benchmark": lambda folder: write_mimic3(folder, 30, hourly=True, mean_hours=30),
    "events": lambda folder: write_events(folder, 30, each=8),
    "seer-ascii": lambda folder: write_seer(folder, 30) | {"features": ["AGE_DX", "GRADE"]},
    "seerstat": write_small_listing,
}
