from types import SimpleNamespace

import pytest

from equiprog.data.groups import Group
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.evaluation.verdicts import Difference, Verdict
from equiprog.report.verdict_words import sentence

LEAD = "than the original catches with as many flags, which may be chance"


@pytest.mark.parametrize(
    ("lead", "ending"),
    [
        ((0.14, 0.01, 0.27), f"14 more (+1 to +27) {LEAD} with 2 targets tried, so a lower threshold may do the same."),
        ((0.10, -0.03, 0.23), f"10 more (−3 to +23) {LEAD}, so a lower threshold may do the same."),
        ((0.0, -0.05, 0.05), "; lowering the original model's threshold does the same."),
    ],
)
def test_a_lead_over_the_control_that_may_be_chance_is_not_called_none(lead, ending):
    targets = [Group.of(("race", "black")), Group.of(("sex", "female"))]
    differences = {"recall_c1": Difference(0.3, 0.2, 0.4, 0.001, 0.1), "control": Difference(*lead, 0.07, 0.2)}
    judged = DisclosedComparison(Verdict.THRESHOLD_EFFECT, False, False, False, 100, 900, differences, {})
    result = SimpleNamespace(title="DP", target="", choices=[])
    assert sentence(SimpleNamespace(targets=targets), targets[0], result, judged).endswith(ending)
