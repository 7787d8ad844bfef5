"""A hospital's scored patients, month after month, with changes planted in them."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import expit

import equiprog
from equiprog.config.study import Study
from equiprog.data.readers.reading import Reading
from equiprog.exported.model import Model
from equiprog.monitoring.monitor import MonitoringOutput, monitor_against
from equiprog.monitoring.options import MonitorOptions
from equiprog.monitoring.reference import Reference
from equiprog.pipeline.stages.preprocess import sound_cohort

START, MONTHS = date(2025, 1, 1), 24
WARDS = {f"w{place}": share for place, share in enumerate([0.2, 0.15, 0.15, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.05])}
INPUTS = ["age", "creatinine", "lactate", "heart_rate", "admission"]
AUDIT = {"outcome": "died", "score": "risk", "threshold": {"risk": 0.2}, "groups": ["ward"], "methods": []}


def patients(seed: int, rows: int, months: int = MONTHS) -> pl.DataFrame:
    """About 15% die. The score overstates risk, and more so in some wards. `truth` is the logit."""
    random = np.random.default_rng(seed)
    ward = random.choice(len(WARDS), rows, p=list(WARDS.values()))
    age, creatinine, lactate, heart_rate = random.normal(size=(4, rows))
    measured, urgent = random.random(rows) < 0.7, random.random(rows) < 0.4
    logit = -2.2 + 0.8 * age + 0.6 * creatinine + 0.5 * lactate * measured + 0.3 * heart_rate + 0.5 * urgent
    days = pl.date_range(START, pl.Series([START]).dt.offset_by(f"{months}mo")[0], closed="left", eager=True)
    table = pl.DataFrame(
        {
            "date": days.gather(np.sort(random.integers(len(days), size=rows))),
            "ward": np.array(list(WARDS))[ward],
            "age": (65 + 12 * age).round(),
            "creatinine": np.exp(0.4 * creatinine).round(2),
            "lactate": pl.Series(np.where(measured, np.exp(0.5 + 0.5 * lactate).round(1), np.nan), nan_to_null=True),
            "heart_rate": (85 + 15 * heart_rate).round(),
            "admission": np.where(urgent, "urgent", "planned"),
            "risk": expit(1.2 * logit + 0.6).round(5),
            "truth": logit + np.linspace(-0.3, 0.3, len(WARDS))[ward],
            "luck": random.logistic(size=rows),
        }
    )
    return with_odds(table, 1, pl.lit(True))


def month(number: int) -> pl.Expr:
    """The rows from that month on, where the first is 1."""
    return pl.col("date") >= pl.lit(START).dt.offset_by(f"{number - 1}mo")


def with_odds(table: pl.DataFrame, ratio: float, rows: pl.Expr) -> pl.DataFrame:
    return table.with_columns(died=(pl.col("truth") + rows * float(np.log(ratio)) > pl.col("luck")).cast(pl.Int8))


def changed(table: pl.DataFrame, column: str, change: Callable[[pl.Expr], pl.Expr | None], rows: pl.Expr):
    return table.with_columns(pl.when(rows).then(change(pl.col(column))).otherwise(column).alias(column))


def as_known_on(table: pl.DataFrame, last_day: date, seed: int = 0) -> pl.DataFrame:
    """Of death within 90 days: a death is known when it comes, and a survival once the 90 days are over."""
    table = table.filter(pl.col("date") <= last_day)
    delay = np.where(table["died"], np.random.default_rng(seed).integers(90, size=table.height), 90)
    return changed(table, "died", lambda _: None, (last_day - pl.col("date")).dt.total_days() < delay)


def audited(table: pl.DataFrame, **keys) -> Reference:
    """The baseline that an audit of these rows gives, without the audit's bootstrap and report."""
    study = Study.model_validate(AUDIT | {"data": "baseline.csv", "features": INPUTS} | keys)
    cohort = sound_cohort(Reading(table), study.cohort_settings())[0]
    tested, given = next(iter(study.given_scores.values())).evaluate(cohort, "audited", study.threshold)
    return Reference.of_score(study, cohort, tested, given, cohort.audited_groups([]))


def monitored(baseline: Reference, table: pl.DataFrame, **options) -> MonitoringOutput:
    return monitor_against(baseline, table, MonitorOptions.of(date="date", **options))


def exported(table: pl.DataFrame, folder: Path, method: str = "original", **keys) -> Model:
    """Written to `folder`/model. Its study draws no report, which would be most of the time."""
    study = {"outcome": "died", "groups": ["ward"], "features": [*INPUTS, "ward"], "model": "logistic", "methods": []}
    study |= {"explain": False, "search": False, "protocol": {"folds": 5}}
    with patch("equiprog.pipeline.stages.report.render_files", return_value={}):
        equiprog.run_study(study | keys, folder / "results", data=table)
    return equiprog.export(folder / "results", folder / "model", method, keys.get("targets", ()))


class Shift(NamedTuple):
    """New patients who differ from the study's in one way."""

    change: Callable[[pl.DataFrame], pl.DataFrame]
    moves: set[str]
    may_move: set[str] = set()  # follows from it, to a degree that may or may not matter

    def patients(self, seed: int, rows: int) -> pl.DataFrame:
        return self.change(patients(seed, 3 * rows)).head(rows)


def _without_ages_effect(table: pl.DataFrame) -> pl.DataFrame:
    return with_odds(table.with_columns(pl.col("truth") - 0.05 * (pl.col("age") - 65) + 0.2), 1, pl.lit(True))


SOME = pl.int_range(pl.len()) % 3 == 0
SHIFTS = {
    "nothing": Shift(lambda table: table, set()),
    "older patients": Shift(lambda table: table.filter((pl.col("age") > 62) | SOME), {"case-mix"}, {"inputs"}),
    "patients of like age": Shift(
        lambda table: table.filter(pl.col("age").is_between(58, 72)), {"case-mix"}, {"inputs"}
    ),
    "the odds rise by half": Shift(lambda table: with_odds(table, 1.5, pl.lit(True)), {"calibration"}),
    "age matters a quarter as much": Shift(_without_ages_effect, {"ranking"}, {"calibration"}),
    "a third of heart rates are missing": Shift(
        lambda table: changed(table, "heart_rate", lambda _: None, SOME), {"inputs"}
    ),
}
