from types import SimpleNamespace

import pytest

from equiprog.data.groups import Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.metrics import ALL_METRICS
from equiprog.report.verdict_words import sentence
from tests.helpers.comparisons import DOWN, UP, change, comparison

TARGET = Group.of(("race", "black"))
LEAD = "than the original catches with as many flags, which may be chance"
UNCLEAR = "the data cannot tell whether a lower threshold would do as well."


def disclosed(min_cell=0, values=None, **differences):
    values = dict.fromkeys(ALL_METRICS, 0.5) | (values or {})
    cell = DisclosedMetrics(TARGET, values, frozenset(), 100, 900, steps=dict.fromkeys(ALL_METRICS, 0.05))
    return DisclosedComparison.of(comparison(TARGET, recall_c1=UP, **differences), cell, cell, Rounding(min_cell))


@pytest.mark.parametrize(
    ("differences", "ending"),
    [
        ({"control": change(0.14, 0.07, 0.13)}, f"14 more (+1 to +27) {LEAD} with several groups tried, so {UNCLEAR}"),
        ({"control": change(0.10, 0.2, 0.13)}, f"10 more (−3 to +23) {LEAD}, so {UNCLEAR}"),
        ({"control": change(0, 1, 0.13)}, f"; {UNCLEAR}"),
        ({}, "; lowering the original model's threshold would do about as well."),
        ({"roc": UP}, "; the AUC rises by 0.10 (0.06 to 0.14), so it helps."),
        ({"net_benefit": UP}, "; net benefit rises beyond chance, so it helps."),
        ({"log_loss": UP}, ". Its risks are further from the truth: the log loss rises by 0.10 (0.06 to 0.14)."),
        (
            {"log_loss": DOWN, "brier": change(-0.0123, 0.001, 0.005)},
            "nearer the truth: the Brier score falls by 0.012 (0.007 to 0.017) and the log loss falls by 0.10 (0.06 to "
            "0.14).",
        ),
    ],
)
def test_a_sentence_gives_the_grounds_of_its_verdict(differences, ending):
    result = SimpleNamespace(title="DP", target="", choices=[])
    assert sentence(None, TARGET, result, disclosed(**differences)).endswith(ending)


def test_differences_in_risks_have_the_digits_that_they_earn_or_are_withheld_with_the_risks():
    exact = dict.fromkeys(["roc", "log_loss", "brier"], change(-0.12346, 0.01234))
    coarse = disclosed(11, **exact).differences
    assert [coarse[name][:4] for name in ("roc", "brier")] == [
        (-0.123, -0.163, -0.083, 0.05),
        (-0.1235, -0.1635, -0.0835, 0.05),
    ]
    withheld = disclosed(11, {"roc": None, "brier": None}, **exact)
    assert not withheld.differences.keys() & exact.keys()
    assert withheld.falls == exact.keys()
