"""Fill Numba's cache before the tests, whose processes would otherwise each compile the same kernels."""

from pathlib import Path
from tempfile import TemporaryDirectory

from equiprog.demo import simulate_cohort
from equiprog_services import run_study
from tests.helpers.simulated_series import write_hourly_study

STUDY = {
    "outcome": "died",
    "groups": ["sex"],
    "targets": ["sex=female"],
    "methods": ["dp", "smote"],
    "units": [1, 2],
    "protocol": {"folds": 3},
    "model": [{"epochs": 1}, "logistic"],
}

with TemporaryDirectory() as scratch:
    run_study(STUDY, Path(scratch, "table"), data=simulate_cohort(600))
    run_study(write_hourly_study(Path(scratch), explain=False), Path(scratch, "series"))
