"""What a finished report consists of."""

import re
from typing import Any

from equiprog.store.artifacts import Manifest

PRIVATE, FIGURES = "private", "figures"
FIGURE_FILE = re.compile(rf"({PRIVATE}/)?{FIGURES}/[a-z0-9-]+\.(svg|png)")
JOB = f"{PRIVATE}/job.json"  # which of the stored results are this study's, for `export`
PREDICTIONS = f"{PRIVATE}/predictions.parquet"
SHAREABLE_NAMES = (
    "report.html",
    "brief.html",
    "metrics.csv",
    "findings.csv",
    "thresholds.csv",
    "alerts.csv",
    "predictors.csv",
    "selection.csv",
    "disparity.csv",
    "verdicts.csv",
    "importance.csv",
    "comparisons.csv",
    "sites.csv",
)
# As Parquet too, which keeps their types and labels, for `run_study`.
FRAMES = {name: f"{PRIVATE}/{name}.parquet" for name in ("metrics", "findings", "verdicts", "thresholds", "alerts")}
FILE_NAMES = (
    *SHAREABLE_NAMES,
    *(f"{PRIVATE}/{name}" for name in (*SHAREABLE_NAMES, "candidates.csv", "curves.csv")),
    PREDICTIONS,
    *FRAMES.values(),
    JOB,
)
# Only `validate` and `monitor` write these, so a study may share its folder with the user's own file of such a name.
LATER_NAMES = tuple(
    f"{folder}{name}.csv"
    for folder in ("", f"{PRIVATE}/")
    for name in ("validation", "changes", "alarms", "periods", "charts")
)


class ReportManifest(Manifest):
    """Its artifact's arrays are the files, by name. Every field can be shared."""

    summary: list[str]
    study: dict[str, Any]
    recommendation: dict[str, Any] | None = None  # an audit has none, nor has a report of 0.1.0
