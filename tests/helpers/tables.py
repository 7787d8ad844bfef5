"""Tables and studies that the tests and the benchmarks share."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml

from equiprog.config.study_file import load_study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.readers.table import read_table
from tests.helpers.environment import REAL_DATA, ROOT, Skipped
from tests.helpers.study_reading import build_cohort

SEER_ROWS = 250_000
SEER_NUMBERS = 6
# Fifty coded variables with 1,400 levels: a few long code lists, such as histology, and many short ones.
SEER_LEVELS = (250, 150, 120, 100, 80, 60, 50, 40, *[25] * 6, *[15] * 14, *[10] * 16, *[5] * 6)
SEER_STUDY = {"data": "seer_sized.parquet", "outcome": "died", "groups": {"race": "code_49"}}


def write_study(path: Path, settings: dict[str, Any]) -> Path:
    path.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    return path


def support2_study(folder: Path, **changes: Any) -> Path:
    """The example study, pointed at the public data."""
    data = REAL_DATA / "support2" / "support2.csv"
    if not data.is_file():
        raise Skipped(f"{data} is absent. Set EQUIPROG_TEST_DATA to the folder of the public data.")
    example = yaml.safe_load((ROOT / "examples" / "support2.yaml").read_bytes())
    return write_study(folder / "support2.yaml", example | {"data": str(data)} | changes)


def cohort_of(study_file: Path) -> Cohort:
    study = load_study(study_file)
    return build_cohort(read_table(study.data.path.read_bytes(), study.data), study.cohort_settings())


def seer_sized_table(rows: int = SEER_ROWS, seed: int = 0) -> pl.DataFrame:
    """Simulated. Levels follow Zipf's law, as registry codes do, and about one row in eight has the event."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(SEER_NUMBERS, rows)).round(2)
    logit, columns = 0.4 * numbers.sum(axis=0), {f"number_{index}": column for index, column in enumerate(numbers)}
    for index, levels in enumerate(SEER_LEVELS):
        shares = 1 / np.arange(1, levels + 1)
        codes = random.choice(levels, rows, p=shares / shares.sum())
        logit += random.normal(0, 0.15, levels)[codes]
        columns[f"code_{index}"] = pl.Series([f"level {level}" for level in range(levels)]).gather(codes)
    died = random.random(rows) < 1 / (1 + np.exp(2.6 - logit + logit.mean()))
    return pl.DataFrame(columns | {"died": died.astype(np.int8)})
