"""How metrics, groups and numbers are written for readers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from equiprog.data.cells.kinds import name_words
from equiprog.data.groups import MISSING, Group
from equiprog.disclosure.rounding import STEP

Labels = Mapping[str, str]  # a study's, by "COLUMN" or "COLUMN=VALUE"
NO_LABELS: Labels = {}
BAND = re.compile(r"\[(\d{1,9}(?:\.\d+)?) ?[-,] ?(\d{1,9}(?:\.\d+)?)\)")
UNDEFINED = "–"
MOST_LISTED = 4
OPERATORS = {"=": "", "<": "under ", ">": "over ", ">=": "at least ", "<=": "at most "}


class MetricWords(NamedTuple):
    title: str
    meaning: str


METRIC_WORDS = {
    "recall_c1": MetricWords("Sensitivity", "Of those with the outcome, the share flagged (recall)."),
    "precision_c1": MetricWords("PPV", "Of those flagged, the share with the outcome (precision)."),
    "pr_c1": MetricWords("PR area", "PPV averaged over all sensitivities. It flatters a model with many equal risks."),
    "f1_c1": MetricWords("F1", "The harmonic mean of sensitivity and PPV."),
    "recall_c0": MetricWords("Specificity", "Of those without the outcome, the share not flagged."),
    "precision_c0": MetricWords("NPV", "Of those not flagged, the share without the outcome."),
    "pr_c0": MetricWords("PR area, no\u00a0outcome", "The PR area for finding those without the outcome."),
    "f1_c0": MetricWords("F1, no\u00a0outcome", "The harmonic mean of specificity and NPV."),
    "accuracy": MetricWords("Accuracy", "The share classed rightly. It flatters when the outcome is rare."),
    "balanced_accuracy": MetricWords("Balanced accuracy", "The mean of sensitivity and specificity; 0.5 is chance."),
    "roc": MetricWords("AUC", "How often one with the outcome has a higher risk than one without; 0.5 is chance."),
    "mcc": MetricWords("MCC", "The correlation between flag and outcome; 0 is chance."),
    "flag_rate": MetricWords("Flag rate", "The share flagged."),
    "observed_expected": MetricWords(
        "Observed / expected", "The outcomes over the sum of the risks. Below 1, the risks are too high."
    ),
    "calibration_slope": MetricWords("Calibration slope", "Below 1, the risks are too extreme; above, too cautious."),
    "brier": MetricWords("Brier score", "The mean squared gap between risk and outcome; lower is better."),
    "average_precision": MetricWords(
        "Average precision", "The PPV at the risk of each one with the outcome, averaged."
    ),
    "net_benefit": MetricWords(
        "Net benefit",
        "The share who are rightly flagged, less the share of false alarms times the odds of the threshold in use.",
    ),
}


def percent(value: float | None, places: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:.{places}%}"


def decimal(value: float | None) -> str:
    return number(value, 2)


def number(value: float | None, digits: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def compact(value: float | None) -> str:
    """A count or a time, with a decimal only if it is small and has one."""
    return number(value, int(value is not None and value < 10 and round(value, 1) % 1 != 0))


def signed(value: float, digits: int = 2) -> str:
    return ("+" if round(value, digits) > 0 else "") + number(value, digits)


def places(metric: str, change: bool = False) -> int:
    """Two metrics are small where events are rare, and so is a change in the AUC."""
    return 3 if metric in ("brier", "net_benefit") or (change and metric == "roc") else 2


def bounded(bound: tuple[float, float], write: Callable[[float], str] = percent) -> str:
    """A rate of which only one end is told."""
    return f"at least {write(bound[0])}" if bound[0] else f"at most {write(bound[1])}"


def interval(estimate: Sequence[float], digits: int) -> str:
    """Of a change, after its value."""
    return f"{signed(estimate[1], digits)} to {signed(estimate[2], digits)}"


def more_or_fewer(change: Sequence[float], digits: int, noun: str, verb: str = "") -> str:
    """Such as "3 more deaths caught (1 fewer to 7 more)"."""
    value, low, high = (round(figure, digits) for figure in change[:3])
    size, first, last = (number(abs(figure), digits) for figure in (value, low, high))
    amount = f"{size} {'more' if value > 0 else 'fewer'}" if value else "no change in"
    phrase = " ".join(filter(None, [amount, noun if size == "1" else f"{noun}s", verb]))
    if low == high:
        return phrase
    if low < 0 < high:
        return f"{phrase} ({first} fewer to {last} more)"
    return f"{phrase} ({first} to {last} more)" if high > 0 else f"{phrase} ({last} to {first} fewer)"


def risk(value: float) -> str:
    """A threshold, with all its digits that matter."""
    return f"{100 * value:.4g}%"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def whole(count: int | None) -> str:
    return "withheld" if count is None else f"{count:,}"


def column_name(column: str, labels: Labels) -> str:
    return labels.get(column, column)


def value_name(column: str, value: str, labels: Labels) -> str:
    """Its label; or else as it is, but for a band such as "[80-90)"."""
    if (label := labels.get(f"{column}={value}")) or not (band := BAND.fullmatch(value)):
        return label or value
    in_years = "age" in name_words(column).split() and band[2].isdecimal() and float(band[1]) + 1 < int(band[2])
    return f"{band[1]} to {int(band[2]) - 1}" if in_years else f"{band[1]} to under {band[2]}"


def group_heading(group: Group, labels: Labels) -> str:
    return " & ".join(column_name(attribute, labels) for attribute, _ in group.conditions)


def group_label(group: Group, labels: Labels) -> str:
    """Under its heading."""
    if group.rule:
        return group_name(group, labels)
    return " & ".join(value_name(*condition, labels) for condition in group.conditions)


def group_name(group: Group, labels: Labels = NO_LABELS) -> str:
    """Not as a target is written, because "age=<30" reads as "at most 30"."""
    if group.rule:
        return joined(_conditions(group, labels))
    named = (f"{column_name(name, labels)}: {value_name(name, value, labels)}" for name, value in group.conditions)
    return " & ".join(named) or "Everyone"


def patients_in(group: Group, labels: Labels) -> str:
    """Such as "patients whose age is under 78 and whose unit is surgical"."""
    return f"patients {joined(f'whose {condition}' for condition in _conditions(group, labels))}"


def _conditions(group: Group, labels: Labels) -> Iterator[str]:
    """Two limits of one column make one condition: "age is at least 50 and under 65"."""

    def limit(name: str, operator: str, value: str) -> str:
        text = value_name(name, value, labels) if operator == "=" else value
        return "not recorded" if text == MISSING else OPERATORS[operator] + text

    for name, conditions in groupby(group.as_rule, key=lambda condition: condition.name):
        limits = joined(limit(name, condition.operator, condition.value) for condition in conditions)
        yield f"{column_name(name, labels)} is {limits}"


def group_names(groups: Sequence[Group], labels: Labels, most: int = 3, word: str = "and") -> str:
    """In a sentence, where each needs quotation marks."""
    names = [f"“{group_name(group, labels)}”" if group.conditions else "patients as a whole" for group in groups]
    return joined(names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} other groups"], word)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def about(rounded: int, noun: str) -> str:
    """A cohort's size is the sum of two rounded counts, so a round one such as 10,000 may have become 10,005."""
    unit = 100 if rounded < 1000 else 500
    nearest = unit * round(rounded / unit)
    return f"About {counted(nearest if nearest and abs(nearest - rounded) <= STEP else rounded, noun)}"


def joined(phrases: Iterable[str], word: str = "and") -> str:
    listed = list(phrases)
    return f" {word} ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def few(titles: Sequence[str]) -> str:
    """Methods by name, unless they are many."""
    return joined(titles) if len(titles) <= MOST_LISTED else counted(len(titles), "method")


def decimal_range(ends: tuple[float, ...]) -> str:
    return " to ".join(map(decimal, ends))
