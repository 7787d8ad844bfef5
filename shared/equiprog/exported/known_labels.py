"""A label that a model has learnt stays a label in new rows, even where it could mark a missing value.

"--" is a result in a column that also has "++", which a few new rows may lack. And 0.1.0 took UNK for a label.
"""

from collections.abc import Collection, Mapping

from equiprog.data.groups import MISSING
from equiprog.data.readers.missing import MARKS
from equiprog.data.sources import EVERY_COLUMN, DataSource
from equiprog.spelling import folded


def keeping_labels(source: DataSource, labels: Mapping[str, Collection[str]]) -> DataSource:
    """A column that has a mark among its `labels` is read verbatim, with all the other marks listed as missing."""
    verbatim, missing = list(source.verbatim), dict(source.missing_by_column)
    for column, known in labels.items():
        kept = {label.lower() for label in MARKS.intersection(known) if label != MISSING}
        if kept and folded(column) not in map(folded, source.verbatim):
            others = sorted({mark.lower() for mark in MARKS} - kept)
            missing[column] = (*missing.get(EVERY_COLUMN, ()), *missing.get(column, ()), *others)
            verbatim.append(column)
    if len(verbatim) == len(source.verbatim):
        return source
    return source.model_copy(update={"verbatim": tuple(verbatim), "missing": missing})
