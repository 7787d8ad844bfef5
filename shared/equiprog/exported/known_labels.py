"""A label that a model has learnt stays a label in new rows, even where it could mark a missing value.

"--" is a result in a column that also has "++", which a few new rows may lack. And 0.1.0 took UNK for a label.
"""

from collections.abc import Collection, Mapping

from equiprog.data.groups import MISSING
from equiprog.data.readers.missing import MARKS
from equiprog.data.sources import EVERY_COLUMN, DataSource
from equiprog.spelling import folded


def keeping_values(
    source: DataSource, labels: Mapping[str, Collection[str]], codes: Mapping[str, Collection[str]]
) -> DataSource:
    """A column that has a mark among its `labels` is read verbatim, with all the other marks listed as missing.

    So is one with `codes` that must be seen to be refused.
    """
    verbatim, missing = list(source.verbatim), dict(source.missing_by_column)
    for column in {**labels, **codes}:
        kept = {label.lower() for label in MARKS.intersection(labels.get(column, ())) if label != MISSING}
        if (kept or column in codes) and folded(column) not in map(folded, source.verbatim):
            listed = (word for word in missing.get(EVERY_COLUMN, ()) if word not in codes.get(column, ()))
            missing[column] = (*listed, *missing.get(column, ()), *sorted({mark.lower() for mark in MARKS} - kept))
            verbatim.append(column)
    if len(verbatim) == len(source.verbatim):
        return source
    return source.model_copy(update={"verbatim": tuple(verbatim), "missing": missing})
