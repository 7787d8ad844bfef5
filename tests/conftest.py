import os
import shutil

import numpy as np
import polars as pl
import pytest
import yaml

from equiprog.config.study import Study
from equiprog.data.readers.table import read_table
from tests.helpers.environment import REAL_DATA
from tests.helpers.releases import RELEASES, STORED
from tests.helpers.study_reading import build_cohort

SMALL_STUDY = {
    "data": "cohort.csv",
    "outcome": "died",
    "groups": ["group", "sex"],
    "targets": ["group=different"],
    "methods": ["dp"],
    "units": [1, 3],
    "explain": False,
    "protocol": {"folds": 3},
    "model": {"epochs": 2, "hidden": [4], "learning_rate": 0.02},
}


# `make test-quick` leaves these out, since they start servers, a browser, torch, the compiler or large studies.
SLOW = {"services", "benchmarks", "kernels", "test_devices", "test_stacked", "test_vector_width", "test_limits"}
SLOW |= {"test_real_data", "test_report", "test_run", "test_docs", "test_recovery", "test_real_cohorts"}
SLOW |= {"test_own_estimator", "test_one_patient", "test_rare_levels", "monitoring", "repairs"}


def uses_services(test):
    return test.path.parent.name == "services"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, and so do all the services' tests, so that no study or stack is made twice."""
    # The services' group is the longest, so it starts first.
    items.sort(key=lambda test: not uses_services(test))
    for test in items:
        test.add_marker(pytest.mark.xdist_group("services" if uses_services(test) else test.path.stem))
        if SLOW & {test.path.parent.name, test.path.stem}:
            test.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    """The services' leases are short, so the tests that run beside them give way."""
    if "PYTEST_XDIST_WORKER" in os.environ and not uses_services(item) and os.nice(0) < 10:
        os.nice(10)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public cohorts and reference values, which is no part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip(f"The public data is not in {REAL_DATA}. Set EQUIPROG_TEST_DATA to its folder.")
    return REAL_DATA


@pytest.fixture(params=RELEASES)
def stored_release(request, tmp_path):
    """A copy of what one release wrote. store_release.py says what is in it."""
    shutil.unpack_archive(STORED / f"{request.param}.tar.xz", tmp_path / "release", filter="data")
    return tmp_path / "release"


@pytest.fixture(scope="session")
def kaplan_meier():
    """The incidence before the horizon, by the textbook's product."""

    def incidence(time, died, horizon):
        moments = np.unique(time[died & (time < horizon)])
        return 1 - np.prod([1 - (died & (time == moment)).sum() / (time >= moment).sum() for moment in moments])

    return incidence


@pytest.fixture(scope="session")
def cohort_of():
    """Builds the cohort of these columns, by way of a CSV file. Unless given, `died` alternates and `sex` is F."""

    def build(columns, **settings):
        table = pl.DataFrame(columns, strict=False)
        usual = {"died": pl.int_range(pl.len()) % 2, "sex": pl.lit("F")}
        table = table.with_columns(**{name: value for name, value in usual.items() if name not in table.columns})
        study = Study.model_validate(
            {"data": "cohort.csv", "outcome": "died", "groups": ["sex"], "protocol": {"folds": 3}} | settings
        )
        return build_cohort(read_table(table.write_csv().encode(), study.data), study)

    return build


@pytest.fixture(scope="session")
def write_study():
    """Saves a table with the columns of `simulate_cohort` and a quick study of it, and returns the study's path."""

    def write(folder, table, **settings):
        folder.mkdir(exist_ok=True)
        table.write_csv(folder / "cohort.csv")
        (folder / "study.yaml").write_text(yaml.safe_dump(SMALL_STUDY | settings, sort_keys=False))
        return folder / "study.yaml"

    return write
