"""The area under the ROC curve, which both the leak check and the metrics need."""

from equiprog.arrays import Array


def auc_from_counts(events: Array, non_events: Array) -> float | None:
    """Both count the rows at each score, in ascending order. A tie counts half. None if a class is absent."""
    pairs = events.sum() * non_events.sum()
    return float((events * (non_events.cumsum() - non_events / 2)).sum() / pairs) if pairs else None
