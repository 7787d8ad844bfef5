"""How metrics, groups and numbers are written for readers."""

from typing import NamedTuple

from equiprog.cohort.groups import Group

UNDEFINED = "–"


class MetricWords(NamedTuple):
    title: str
    meaning: str


METRIC_WORDS = {
    "recall_c1": MetricWords("Recall", "Of the rows with the event, the share flagged (sensitivity)."),
    "precision_c1": MetricWords("Precision", "Of the flagged rows, the share with the event."),
    "pr_c1": MetricWords("PR area", "Precision averaged over all levels of recall."),
    "f1_c1": MetricWords("F1", "The harmonic mean of recall and precision."),
    "recall_c0": MetricWords("Specificity", "Of the rows without the event, the share not flagged."),
    "precision_c0": MetricWords("NPV", "Of the rows not flagged, the share without the event."),
    "pr_c0": MetricWords("PR area, no event", "The PR area for finding the rows without the event."),
    "f1_c0": MetricWords("F1, no event", "The harmonic mean of specificity and NPV."),
    "accuracy": MetricWords("Accuracy", "The share of rows classed rightly. It flatters when events are rare."),
    "balanced_accuracy": MetricWords("Balanced accuracy", "The mean of recall and specificity; 0.5 is chance."),
    "roc": MetricWords("ROC area", "How often a row with the event has a higher risk than one without; 0.5 is chance."),
    "mcc": MetricWords("MCC", "The correlation between flag and event; 0 is chance."),
}


def percent(value: float | None, places: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:.{places}%}"


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:z.2f}".replace("-", "−")


def change(before: float | None, after: float | None) -> str:
    """Of the figures as printed, so that a table's rows add up."""
    if before is None or after is None:
        return UNDEFINED
    difference = round(after, 2) - round(before, 2)
    return ("+" if difference > 0 else "") + decimal(difference)


def whole(count: int | None) -> str:
    return "withheld" if count is None else f"{count:,}"


def group_name(group: Group) -> str:
    return group.name or "Everyone"


def joined(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
