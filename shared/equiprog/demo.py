"""A simulated cohort whose truth is known."""

from pathlib import Path

import numpy as np
import polars as pl

from equiprog.streams import random_stream

MARKERS, RISK_FACTORS = 20, 5
GROUP_SHARES = {"majority": 0.9, "different": 0.05, "alike": 0.05}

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


def simulate_cohort(rows: int = 10_000, seed: int = 0) -> pl.DataFrame:
    random = random_stream(seed, "demo")
    markers = random.normal(size=(rows, MARKERS)).round(3)
    group = random.choice(list(GROUP_SHARES), rows, p=list(GROUP_SHARES.values()))
    usual, unusual = markers[:, :RISK_FACTORS], markers[:, RISK_FACTORS : 2 * RISK_FACTORS]
    logit = -2.7 + 0.8 * np.where(group == "different", unusual.sum(axis=1), usual.sum(axis=1))
    return pl.DataFrame(
        {
            "group": group,
            "sex": random.choice(["female", "male"], rows),
            **{f"marker_{number}": values for number, values in enumerate(markers.T, 1)},
            "died": (random.random(rows) < 1 / (1 + np.exp(-logit))).astype(np.int8),
        }
    )


def write_demo(folder: Path) -> Path:
    """Write the cohort and its study file, and return the study's path."""
    folder.mkdir(exist_ok=True)
    simulate_cohort().write_csv(folder / "cohort.csv")
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")
    return folder / "study.yaml"
