"""How metrics, groups and numbers are written for readers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from equiprog.data.groups import Group

UNDEFINED = "–"
MOST_LISTED = 6


class MetricWords(NamedTuple):
    title: str
    meaning: str


METRIC_WORDS = {
    "recall_c1": MetricWords("Sensitivity", "Of the rows with the event, the share flagged (recall)."),
    "precision_c1": MetricWords("PPV", "Of the flagged rows, the share with the event (precision)."),
    "pr_c1": MetricWords(
        "PR area", "PPV averaged over all sensitivities. It flatters a model that gives most rows one risk."
    ),
    "f1_c1": MetricWords("F1", "The harmonic mean of sensitivity and PPV."),
    "recall_c0": MetricWords("Specificity", "Of the rows without the event, the share not flagged."),
    "precision_c0": MetricWords("NPV", "Of the rows not flagged, the share without the event."),
    "pr_c0": MetricWords("PR area, no\u00a0event", "The PR area for finding the rows without the event."),
    "f1_c0": MetricWords("F1, no\u00a0event", "The harmonic mean of specificity and NPV."),
    "accuracy": MetricWords("Accuracy", "The share of rows classed rightly. It flatters when events are rare."),
    "balanced_accuracy": MetricWords("Balanced accuracy", "The mean of sensitivity and specificity; 0.5 is chance."),
    "roc": MetricWords("AUC", "How often a row with the event has a higher risk than one without; 0.5 is chance."),
    "mcc": MetricWords("MCC", "The correlation between flag and event; 0 is chance."),
    "flag_rate": MetricWords("Flag rate", "The share of rows flagged."),
    "observed_expected": MetricWords(
        "Observed / expected", "The events over the sum of the risks. Below 1, the risks are too high."
    ),
    "calibration_slope": MetricWords("Calibration slope", "Below 1, the risks are too extreme; above, too cautious."),
    "brier": MetricWords("Brier score", "The mean squared gap between risk and outcome; lower is better."),
    "average_precision": MetricWords("Average precision", "The PPV at each event's risk, averaged."),
    "net_benefit": MetricWords(
        "Net benefit",
        "Events caught for each row, less false alarms weighed by the odds of one threshold: the original's mean, "
        "or the audit's.",
    ),
}


def percent(value: float | None, places: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:.{places}%}"


def decimal(value: float | None) -> str:
    return number(value, 2)


def number(value: float | None, digits: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def signed(value: float, digits: int = 2) -> str:
    return ("+" if round(value, digits) > 0 else "") + number(value, digits)


def places(metric: str) -> int:
    """Two metrics are small where events are rare."""
    return 3 if metric in ("brier", "net_benefit") else 2


def bounded(bound: tuple[float, float], write: Callable[[float], str] = percent) -> str:
    """A rate of which only one end is told."""
    return f"at least {write(bound[0])}" if bound[0] else f"at most {write(bound[1])}"


def change(before: float | None, after: float | None) -> str:
    """Of the figures as printed, so that a table's rows add up."""
    if before is None or after is None:
        return UNDEFINED
    return signed(round(after, 2) - round(before, 2))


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


def few(titles: Sequence[str]) -> str:
    """Methods by name, unless they are many."""
    return joined(titles) if len(titles) <= MOST_LISTED else counted(len(titles), "method")
