"""The releases that tests/stored/ holds, and marks that give `stored_release` only some of them."""

import pytest

from tests.helpers.environment import ROOT

STORED = ROOT / "tests" / "stored"
FIRST_RELEASE = "0.1.0"
RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in STORED.glob("*.tar.xz"))

first_release = pytest.mark.parametrize("stored_release", [FIRST_RELEASE], indirect=True)
later_releases = pytest.mark.parametrize("stored_release", sorted({*RELEASES} - {FIRST_RELEASE}), indirect=True)
