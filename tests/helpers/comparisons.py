"""Comparisons with given differences, for the rules that are drawn from them."""

from equiprog.evaluation.differences import Difference
from equiprog.evaluation.results import Patients
from equiprog.evaluation.verdicts import Comparison

NAMES = "recall_c1", "recall_c0", "balanced_accuracy", "net_benefit", "control", "roc", "log_loss", "brier"


def change(value, p, margin=0.04):
    return Difference(value, value - margin, value + margin, p, 2 * margin)


UP, FLAT, DOWN = change(0.1, 1e-5), change(0, 1), change(-0.1, 1e-5)


def comparison(group, keeps_order=False, **differences):
    """Whatever is not given does not change."""
    return Comparison(
        group=group,
        events=100,
        non_events=900,
        cases=100,
        differences=dict.fromkeys(NAMES, FLAT) | differences,
        control_patients=Patients(100, 900, 700, 200, 30, 70),
        changes={},
        keeps_order=keeps_order,
    )
