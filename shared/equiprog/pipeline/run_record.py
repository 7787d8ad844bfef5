"""`run.json`: what ran, on what, and for how long."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from equiprog import __version__
from equiprog.pipeline.jobs import SERVICES
from equiprog.pipeline.plan import Plan
from equiprog.report.files import ReportManifest

FORMAT_VERSION = 1
LIBRARIES = ("numpy", "numba", "polars", "pyarrow", "pydantic")


def stage_name(service: str) -> str:
    return "report" if service == "coordinator" else service


def run_record(
    plan: Plan,
    report: ReportManifest,
    trained: int,
    workers: int,
    seconds: dict[str, float],
    devices: set[str],
    noted: Mapping[str, Any] = {},
) -> bytes:
    """`devices` are those that the stacked trainer ran on."""
    record = {
        "format_version": FORMAT_VERSION,
        **noted,
        "study": report.study,
        "recommendation": report.recommendation,
        "data_sha256": plan.report.checksum,
        "versions": {"equiprog": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "devices": [f"cpu ({platform.machine()})", *sorted(devices)],
        "workers": workers,
        "models": len(plan.experiments),
        "models_trained": trained,
        "seconds": {stage_name(name): round(seconds.get(name, 0), 3) for name in (*SERVICES, "total")},
    }
    return (json.dumps(record, indent=2, ensure_ascii=False) + "\n").encode()
