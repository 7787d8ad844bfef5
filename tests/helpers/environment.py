"""What tests and benchmarks need of this machine."""

import os
import sys
from pathlib import Path

EQUIPROG = Path(sys.executable).with_name("equiprog")
ROOT = Path(__file__).resolve().parents[2]
REAL_DATA = Path(os.environ.get("EQUIPROG_TEST_DATA", ROOT.parent / "shared" / "data"))


class Skipped(Exception):
    """A test or benchmark needs public data or a server that this machine lacks."""
