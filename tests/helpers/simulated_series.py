"""A small simulated ward, as a series reader would return it."""

import numpy as np
import polars as pl
import yaml

from equiprog.config.study import Study
from equiprog.data.cohort.build import cohort_from
from equiprog.data.readers.physionet2019 import MEASURED
from equiprog.data.readers.reading import Reading
from equiprog.data.series import Channel, Series, Stays

CHANNELS = (Channel(name="pulse"), Channel(name="coma", levels=("alert", "drowsy", "deep")), Channel(name="noise"))


def simulated_ward(stays=200, hourly=False, hours=12, seed=0):
    """A table (patient, sex, age, died) and its series. The latest pulse decides the outcome; nothing else matters."""
    random = np.random.default_rng(seed)
    lengths = random.integers(3, hours + 1, stays) if hourly else np.full(stays, hours)
    bounds = np.append(0, lengths.cumsum())
    lines, owner = np.arange(bounds[-1]), np.repeat(np.arange(stays), lengths)
    pulse = random.normal(85, 12, stays)[owner] + random.normal(0, 6, len(lines))
    taken = np.column_stack([pulse, random.integers(3, size=len(lines)), random.normal(size=len(lines))])
    measured = random.random(taken.shape) < [0.9, 0.4, 0.3]
    latest = np.maximum.accumulate(np.where(measured, lines[:, None], -1))
    values = np.where(latest >= bounds[owner, None], np.take_along_axis(taken, latest, 0), np.nan).astype(np.float32)

    labelled = lines[lines > bounds[owner]] if hourly else bounds[1:] - 1
    stay = owner[labelled]
    patient = stay * 3 // 4  # a third of the patients come twice
    table = pl.DataFrame(
        {
            "patient": patient,
            "sex": random.choice(["F", "M"], stays)[patient],
            "age": random.integers(20, 95, stays)[patient],
            "died": (pulse[labelled] + random.normal(0, 4, len(stay)) > 95).astype(int),
        }
    )
    return table, Series(Stays(CHANNELS, bounds, values, measured), stay, labelled - bounds[stay] + 1, hourly)


def ward_cohort(table, series, **settings):
    usual = {"data": "ward.csv", "outcome": "died", "patient": "patient", "groups": ["sex"], "protocol": {"folds": 3}}
    return cohort_from(Reading(table, series), Study.model_validate(usual | settings))


def write_hourly_study(folder, stays=120, **settings):
    """The hourly ward in the `physionet2019` format, with the pulse as its only measurement, and a quick study."""
    table, series = simulated_ward(stays, hourly=True)
    pulse = np.where(series.stays.measured, series.stays.values, np.nan)[:, 0]
    lines = table.select(
        *(pl.lit(np.nan).alias(name) for name in (*MEASURED[1:-1], "Unit1", "Unit2", "HospAdmTime")),
        HR=pulse[series.stays.bounds[series.stay] + series.hours - 1],
        ICULOS=series.hours,
        Age="age",
        Gender=(pl.col("sex") == "M").cast(int),
        SepsisLabel="died",
    )
    (folder / "stays").mkdir()
    for stay in range(stays):
        lines.filter(series.stay == stay).write_csv(folder / "stays" / f"p{stay:06}.psv", separator="|")
    study = {
        "data": {"format": "physionet2019", "path": "stays"},
        "targets": ["sex=female"],
        "methods": ["dp", "smote"],
        "units": [1, 2],
        "protocol": {"kind": "holdout", "split": [0.6, 0.3, 0.1], "repeats": 1},
        "model": {"hidden": [4], "epochs": 3, "learning_rate": 0.03},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study | settings))
    return folder / "study.yaml"
