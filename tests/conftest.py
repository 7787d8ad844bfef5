import os
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("EQUIPROG_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public cohorts and reference values, which is no part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip(f"The public data is not in {REAL_DATA}. Set EQUIPROG_TEST_DATA to its folder.")
    return REAL_DATA
