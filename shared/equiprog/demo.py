"""A simulated cohort whose truth is known."""

from pathlib import Path

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.streams import random_stream

MARKERS, RISK_FACTORS = 20, 5
GROUP_SHARES = {"majority": 0.9, "different": 0.05, "alike": 0.05}

SCORE_STUDY = """\
name: Simulated cohort
description: >-
  These patients are simulated; none is real. A vendor's score gives their risk of death from markers 1 to 5.
  It is right except in the small group "different", where markers 6 to 10 decide the risk. The small group
  "alike" shares the majority's risk factors. So the score should fail "different" alone.
data: cohort.csv
outcome: {column: died, positive: [1], label: death}
score: vendor_risk
threshold: {risk: 0.2}
groups:
  group: group
  sex: sex
targets: ["group=different", "group=alike"]
"""

STUDY = """\
name: Simulated cohort
description: >-
  These patients are simulated; none is real. Markers 1 to 5 decide the risk of death, except in the small
  group "different", where markers 6 to 10 do. The small group "alike" shares the majority's risk factors.
  So the original model should fail "different", and a correction has most room to help there.
data: cohort.csv
outcome: {column: died, positive: [1]}
groups:
  group: group
  sex: sex
targets: ["group=different", "group=alike"]
"""


def _risk(factors: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(2.7 - 0.8 * factors)))


def simulate_cohort(rows: int = 10_000, seed: int = 0) -> pl.DataFrame:
    random = random_stream(seed, "demo")
    markers = random.normal(size=(rows, MARKERS)).round(3)
    group = random.choice(list(GROUP_SHARES), rows, p=list(GROUP_SHARES.values()))
    usual, unusual = markers[:, :RISK_FACTORS], markers[:, RISK_FACTORS : 2 * RISK_FACTORS]
    risk = _risk(np.where(group == "different", unusual.sum(axis=1), usual.sum(axis=1)))
    return pl.DataFrame(
        {
            "group": group,
            "sex": random.choice(["female", "male"], rows),
            **{f"marker_{number}": values for number, values in enumerate(markers.T, 1)},
            "died": (random.random(rows) < risk).astype(np.int8),
        }
    )


def with_vendor_risk(cohort: pl.DataFrame) -> pl.DataFrame:
    """With the score of a model that was developed on the majority."""
    usual = cohort.select(f"marker_{number + 1}" for number in range(RISK_FACTORS)).to_numpy()
    return cohort.with_columns(vendor_risk=_risk(usual.sum(axis=1)).round(4))


def write_demo(folder: Path, scored: bool = False) -> Path:
    """Write the cohort and its study file, and return the study's path. If not `scored`, the study trains a model."""
    folder.mkdir(exist_ok=True)
    (with_vendor_risk(simulate_cohort()) if scored else simulate_cohort()).write_csv(folder / "cohort.csv")
    (folder / "study.yaml").write_text(SCORE_STUDY if scored else STUDY, encoding="utf-8")
    return folder / "study.yaml"
