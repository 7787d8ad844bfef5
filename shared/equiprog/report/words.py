"""How metrics, groups and numbers are written for readers."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from equiprog.cohort.groups import Group

UNDEFINED = "–"


class MetricWords(NamedTuple):
    title: str
    meaning: str


METRIC_WORDS = {
    "recall_c1": MetricWords("Recall", "Of the rows with the event, the share flagged (sensitivity)."),
    "precision_c1": MetricWords("Precision", "Of the flagged rows, the share with the event."),
    "pr_c1": MetricWords(
        "PR area",
        "Precision averaged over all levels of recall. It flatters a model that gives most rows one risk.",
    ),
    "f1_c1": MetricWords("F1", "The harmonic mean of recall and precision."),
    "recall_c0": MetricWords("Specificity", "Of the rows without the event, the share not flagged."),
    "precision_c0": MetricWords("NPV", "Of the rows not flagged, the share without the event."),
    "pr_c0": MetricWords("PR area, no\u00a0event", "The PR area for finding the rows without the event."),
    "f1_c0": MetricWords("F1, no\u00a0event", "The harmonic mean of specificity and NPV."),
    "accuracy": MetricWords("Accuracy", "The share of rows classed rightly. It flatters when events are rare."),
    "balanced_accuracy": MetricWords("Balanced accuracy", "The mean of recall and specificity; 0.5 is chance."),
    "roc": MetricWords("ROC area", "How often a row with the event has a higher risk than one without; 0.5 is chance."),
    "mcc": MetricWords("MCC", "The correlation between flag and event; 0 is chance."),
}
METHOD_WORDS = {
    "original": "No correction.",
    "dp": "Adds copies of the target's events to the training rows.",
    "crossfit": "Averages the study's model and boosted trees over five parts of the patients, and calibrates them.",
    "crossfit-equal-recall": "As crossfit, with a lower threshold for a target whose recall is below the cohort's.",
    "undersample": "Keeps as many non-events as there are events, at random.",
    "nearmiss1": "Keeps the non-events that lie closest to events.",
    "nearmiss3": "Takes each event's nearest non-events, and keeps those of them that lie furthest from events.",
    "distant": "Keeps the non-events that lie furthest from events.",
    "oversample": "Repeats every event until the classes are about even.",
    "smote": "Evens the classes with made-up events, each between two neighbouring real ones.",
    "adasyn": "As SMOTE, with more made-up events where real ones lie among non-events.",
    "gamma": "Evens the classes with made-up events, each close to a real one.",
    "reweight": "Weights the rows so that events and non-events count as much in all.",
    "dp-reweight": "As DP, with more weight on the target's events instead of copies.",
    "dp-smote": "As DP, with events that SMOTE makes from the target's rows instead of copies.",
    "dp-adasyn": "As DP, with events that ADASYN makes from the target's rows instead of copies.",
    "dp-gamma": "As DP, with events that the Gamma method makes from the target's rows instead of copies.",
    "dp-random": "As DP, with copies of anyone's events. If it does as well, the group is not what matters.",
    "group-threshold": "The original model, with a threshold chosen on the group's own validation rows.",
    "group-calibration": "The original model, calibrated and given a threshold on the group's own validation rows.",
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
    """Not as a target is written, because "age=<30" reads as "at most 30"."""
    return " & ".join(f"{attribute}: {label}" for attribute, label in group.conditions) or "Everyone"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def false_alarms(values: Mapping[str, float | None]) -> float | None:
    specificity = values["recall_c0"]
    return None if specificity is None else 1 - specificity


def joined(phrases: Iterable[str]) -> str:
    listed = list(phrases)
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))
