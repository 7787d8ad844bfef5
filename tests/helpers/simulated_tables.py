"""Clean tables of varied shapes, which no guard should stop, and faults to plant in them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

Random = np.random.Generator
# From the generator and each patient's severity.
MEASUREMENTS: dict[str, Callable[[Random, np.ndarray], np.ndarray]] = {
    "normal": lambda r, s: r.normal(r.uniform(0, 150) + s, r.uniform(1, 30)).round(r.integers(3)),
    "small": lambda r, s: r.normal(r.uniform(0, 8) + 0.3 * s, r.uniform(1, 3)).round(),
    "skewed": lambda r, s: r.lognormal(r.uniform(0, 6) + 0.2 * s, r.uniform(0.3, 1.5)).round(r.choice([0, 0, 1, 2])),
    "count": lambda r, s: r.poisson(r.uniform(0.2, 6) * np.exp(0.3 * s)),
    "visits": lambda r, s: r.negative_binomial(0.4, r.uniform(0.05, 0.6), len(s)),
    "pack_years": lambda r, s: (r.random(len(s)) < 0.3) * r.gamma(2, 12, len(s)).round(),
    "likert": lambda r, s: np.clip(r.normal(3 + s, 1).round(), 1, r.choice([4, 5, 7, 9, 10])),
    "sedation": lambda r, s: np.clip(r.normal(-1 - s, 1.5).round(), -5, r.choice([1, 4])),
    "coma_scale": lambda r, s: np.clip(15 - r.exponential(np.exp(s)).round(), 3, 15),
    "saturation": lambda r, s: np.clip(100 - r.gamma(2, 1.3 * np.exp(0.3 * s)).round(), 50, 100),
    "fahrenheit": lambda r, s: np.where(r.random(len(s)) < 0.2, *(r.normal(98.6 + 0 * s).round(k) for k in (0, 1))),
    "base_excess": lambda r, s: r.normal(-s, 4).round(r.integers(2)),
    "pressure": lambda r, s: (r.normal(125 - 5 * s, 20) / 5).round() * 5,
    "capped": lambda r, s: np.minimum(r.lognormal(4.2 + 0 * s, 0.5).round(), r.choice([60, 90, 120])),
    "imputed": lambda r, s: np.where(s < 0.5, 80, r.normal(90 + 0 * s, 15).round()),
}
SHAPES = "measurements", "categories", "score", "counties", "stays", "follow-up", "landmarks"


@dataclass(frozen=True)
class Simulated:
    table: pl.DataFrame
    keys: dict[str, Any] = field(default_factory=dict)


def _categories(random: Random, severity: np.ndarray, most: int) -> dict[str, np.ndarray]:
    """They depend on each other, so they repeat far more often than independent columns would."""
    columns = {}
    for index in range(random.integers(1, most + 1)):
        value = random.uniform(0, 2) * severity + random.normal(size=len(severity))
        edges = np.sort(random.normal(0.7, 1, random.choice([1, 1, 1, 2, 4])))
        columns[f"condition_{index}"] = np.searchsorted(edges, value)
    return columns


def _measurements(random: Random, severity: np.ndarray, count: int) -> dict[str, np.ndarray]:
    columns = {}
    for index, kind in enumerate(random.choice(list(MEASUREMENTS), count)):
        blank = random.random(len(severity)) < random.choice([0, 0, 0.05, 0.6])
        columns[f"{kind}_{index}"] = np.where(blank, np.nan, MEASUREMENTS[kind](random, severity))
    return columns


def clean_table(random: Random, shape: str) -> Simulated:
    count = int(np.exp(random.uniform(np.log(150), np.log(20_000))))
    severity = random.normal(size=count)
    columns: dict[str, Any] = {"sex": random.choice(["F", "M"], count)}
    keys: dict[str, Any] = {"outcome": "died", "groups": {"sex": "sex"}, "protocol": {"folds": 3}}
    if shape != "categories":
        columns["age"] = np.clip(random.normal(64 + 5 * severity, 14).round(), 18, random.choice([80, 85, 90, 105]))
        keys["groups"]["age"] = {"column": "age", "bands": [50, 65, 80]}
    columns |= _categories(random, severity, 12 if shape == "categories" else 4)
    if shape == "counties":
        county = random.integers(random.integers(10, 200), size=count)
        columns |= {f"county_{index}": random.normal(50, 10, 200).round(2)[county] for index in range(6)}
    elif shape not in ("categories", "score"):
        columns |= _measurements(random, severity, random.integers(1, 31))
    risk = expit(random.uniform(0.5, 2) * severity + random.uniform(-4.5, 0.5))
    died = (random.random(count) < risk) | (np.arange(count) < 12)
    columns["died"] = np.where(random.random(count) < random.choice([0, 0, 0.1]), np.nan, died)
    table = pl.DataFrame(columns, nan_to_null=True)
    if shape == "score":
        # The score is a function of the other columns, and two of the table's columns state the outcome.
        logit = sum(random.normal() * pl.col(name) for name in columns if "condition" in name) + pl.col("age") / 30 - 4
        risks = (1 / (1 + (-logit).exp())).round(random.choice([2, 6]))
        table = table.with_columns(
            risk=risks, place=np.where(died, "morgue", "home"), day=np.where(died, random.integers(1, 90, count), -1)
        )
        keys |= {"score": "risk", "features": []}
    if shape in ("follow-up", "landmarks"):
        death = random.exponential(60 / -np.log1p(-np.minimum(risk, 0.99)))
        death[:12], seen = (
            random.uniform(1, 50, 12),
            random.uniform(random.choice([0, 40]), random.uniform(75, 240), count),
        )
        seen = np.minimum(seen, random.choice([60, 120, 1000]))
        table = table.with_columns(died=(death < seen) * 1, months=np.minimum(death, seen).round(random.integers(2)))
        keys["outcome"] = {"time": "months", "event": "died", "horizon": 60}
    if shape in ("stays", "landmarks"):
        table, keys = _with_later_rows(random, table.with_row_index("patient_id")), keys | {"patient": "patient_id"}
    elif random.random() < 0.3:
        table = table.with_row_index("patient_id")
    return Simulated(table, keys)


def _with_later_rows(random: Random, table: pl.DataFrame) -> pl.DataFrame:
    """Each is a prediction of its own, with new measurements."""
    again = table.sample(fraction=random.uniform(0.1, 1), seed=int(random.integers(1000)))
    measured = [name for name in table.columns if name.rpartition("_")[0] in MEASUREMENTS]
    again = again.with_columns(pl.col(name).shuffle(seed) for seed, name in enumerate(measured))
    if "months" in table.columns:
        return pl.concat([table, again.filter(pl.col("months") > 6).with_columns(pl.col("months") - 6)])
    return pl.concat([again.with_columns(died=pl.col("died") * 0, age=pl.col("age") - 1), table])


def _doubled(random: Random, clean: Simulated, share: float) -> Simulated:
    copies = clean.table.sample(fraction=share, seed=int(random.integers(1000)))
    return replace(clean, table=pl.concat([clean.table, copies]))


def _coded(random: Random, clean: Simulated) -> Simulated:
    numbers = [name for name in clean.table.columns if name.rpartition("_")[0] in MEASUREMENTS]
    cells = clean.table[random.choice([*numbers, "age"])].cast(pl.Float64)
    # As a code book would choose them: wider than any real value, or negative where no real value is.
    nines = 10 ** len(f"{1.5 * np.abs(cells.drop_nulls().to_numpy()).max() + 10:.0f}") - 1
    code = random.choice([nines, nines // 9 * 7, -nines, *([-1, -9] if cells.min() >= 0 else [])])
    coded = pl.Series(random.random(len(cells)) < random.uniform(0.02, 0.2))
    return replace(clean, table=clean.table.with_columns(cells.set(coded, float(code))))


def _intervals(random: Random, clean: Simulated) -> Simulated:
    table = clean.table.drop("patient_id", strict=False).with_row_index("patient_id").filter(pl.col("months") > 0)
    table = table.with_columns(cut=pl.col("months") * random.random(table.height), start=0.0)
    cut = pl.Series(random.random(table.height) < random.uniform(0.3, 1))
    first, rest = table.filter(cut).with_columns(months="cut", died=pl.col("died") * 0), table.filter(cut)
    table = pl.concat([first, rest.with_columns(start="cut"), table.filter(~cut)]).drop("cut")
    # A third of such tables have lost their start column.
    return Simulated(table.drop("start") if random.random() < 1 / 3 else table, clean.keys | {"patient": "patient_id"})


def _visits(random: Random, clean: Simulated) -> Simulated:
    table = clean.table.drop("patient_id", strict=False).with_row_index("patient_id")
    table = pl.concat([table.drop("died"), table.select("patient_id", "died")], how="diagonal")
    return Simulated(table.sort("patient_id", maintain_order=True), clean.keys | {"patient": "patient_id"})


def _untimed(random: Random, clean: Simulated) -> Simulated:
    months = pl.when(died=1).then("months").otherwise(random.choice([None, 0]))
    return replace(clean, table=clean.table.with_columns(months=months))


# Each with the shape that it is planted in, and words of the message that should stop it.
FAULTS: dict[str, tuple[str, Callable[[Random, Simulated], Simulated], str]] = {
    "every row doubled": ("measurements", lambda random, clean: _doubled(random, clean, 1), "repeat"),
    "a fifth of the rows doubled": ("measurements", lambda random, clean: _doubled(random, clean, 0.2), "repeat"),
    "a code for unknown": ("measurements", _coded, "codes for unknown"),
    "intervals": ("follow-up", _intervals, "intervals"),
    "baseline and outcome rows": ("measurements", _visits, "baseline row"),
    "a time only for the dead": ("follow-up", _untimed, "without the event"),
}
