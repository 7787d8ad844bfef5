"""Which method is recommended: by the rule, and in whole studies whose truth is known."""

import re

import numpy as np
import polars as pl
import pytest

from equiprog.data.groups import EVERYONE, Group
from equiprog.demo import simulate_cohort
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.recommendation import recommend, with_better_risks
from equiprog.evaluation.verdicts import CohortEffect, Judgement
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import load_results
from equiprog.pipeline.workspace import Workspace
from equiprog.report import advice, summary, tables
from equiprog.store.directory import DirectoryStore
from tests.helpers.comparisons import DOWN, UP, change, comparison
from tests.helpers.simulated_studies import TARGET, Trial, judged, reseeds, simulated, with_sound_groups

A, B = Group.of(("race", "a")), Group.of(("race", "b"))
HELPS, HARMS = {"roc": UP}, {"control": DOWN}


def judgement(method, cohort=None, a=None, b=None, **fields):
    targets = [comparison(A, **a or {}), comparison(B, **b or {})]
    overall = comparison(EVERYONE, **cohort or {})
    return Judgement(method=method, targets=targets, cohort=overall, separable=method.startswith("dp"), **fields)


def test_a_method_must_gain_and_harm_nobody():
    assert recommend([judgement("dp"), judgement("smote")]) is None
    assert recommend([judgement("smote", a=HELPS)]) == ("smote", [A])
    assert recommend([judgement("smote", {"net_benefit": UP})]) == ("smote", [])
    assert recommend([judgement("smote", {"log_loss": DOWN})]) == ("smote", [])
    assert recommend([judgement("smote", {"log_loss": UP})]) is None
    assert recommend([judgement("smote", {"net_benefit": DOWN}, HELPS)]) is None
    assert recommend([judgement("smote", a=HELPS, losers=[B])]) is None
    # One model for everyone cannot be kept from the target that it harms.
    assert recommend([judgement("smote", a=HELPS, b=HARMS)]) is None


def test_a_separable_method_is_judged_as_it_would_be_deployed():
    on_a = CohortEffect(differences={"net_benefit": UP}, losers=[])
    assert recommend([judgement("dp", {"net_benefit": DOWN}, HELPS, HARMS, losers=[B], restricted=on_a)]) == ("dp", [A])
    assert recommend([judgement("dp", a=HELPS, restricted=on_a.model_copy(update={"losers": [B]}))]) is None
    assert recommend([judgement("dp", b={"log_loss": DOWN})]) == ("dp", [B])
    # A loss of net benefit bars a target even where the number of targets might explain it.
    assert recommend([judgement("dp", a=HELPS | {"net_benefit": change(-0.05, 0.1)})]) is None


@pytest.mark.parametrize(("methods", "recommended"), [(1, True), (4, True), (5, False)])
def test_every_method_and_endpoint_is_allowed_for(methods, recommended):
    # One tail of 0.0045, times five endpoints, is 0.01125: under 0.05 / 4 and over 0.05 / 5.
    lucky = judgement("lucky", a={"roc": change(0.1, 0.0045)})
    others = [judgement(f"other {place}") for place in range(methods - 1)]
    assert (recommend([lucky, *others]) is not None) is recommended


def test_better_risks_are_claimed_only_beyond_the_luck_of_many_methods():
    lucky = judgement("lucky", {"brier": change(-0.1, 0.02)})
    assert with_better_risks([lucky]) == ["lucky"]
    assert with_better_risks([lucky, judgement("worse", {"brier": UP}), judgement("other")]) == []


def test_the_simplest_is_taken_unless_another_is_shown_to_beat_it():
    simple = judgement("simple", a=HELPS, complexity=1)
    # Two margins of 0.04 make one of 0.057.
    for gain, winner in (0.15, "simple"), (0.16, "elaborate"):
        assert recommend([judgement("elaborate", a={"roc": change(gain, 1e-9)}, complexity=5), simple]).method == winner
    for better in {"cohort": {"net_benefit": UP}}, {"cohort": {"log_loss": DOWN}}, {"b": HELPS}:
        assert recommend([simple, judgement("elaborate", a=HELPS, **better, complexity=5)]).method == "elaborate"


def test_none_of_19_reseeds_is_recommended_though_one_would_be_alone():
    judgements = reseeds(seed=2)
    assert any(recommend([alone]) for alone in judgements)
    assert recommend(judgements) is None


def test_a_failing_group_that_is_no_target_is_fixed_and_named():
    table = with_sound_groups(simulated(10_000, 5, seed=0), 0, site=[0.04] * 7 + [0.72])
    table = table.with_columns(group=pl.when(group="target").then("group").otherwise("site")).drop("site")
    settings = {"methods": ["crossfit"], "model": "logistic", "protocol": {"folds": 5}}
    results = Trial(table, targets=None, **settings).results()
    assert len(results.targets) == 6
    assert TARGET not in results.targets
    assert results.recommendation.method == "crossfit"
    assert TARGET in results.recommendation.targets
    original, fixed = (
        next(cell.values["roc"] for cell in evaluation.metrics if cell.group == TARGET)
        for evaluation in results.evaluations
    )
    assert original < 0.6 < 0.78 < fixed
    disclosed = DisclosedResults(results, shareable=True)
    assert tables.verdicts(disclosed).filter(target=TARGET.name).select("verdict", "is_target").row() == (
        "helps",
        False,
    )
    reason = advice.advise(disclosed).reasons[0]
    assert re.match(r"In “group: target”, which the original model fails, expect about \d+ more deaths caught", reason)


@pytest.mark.parametrize("threshold", ["paper", {"risk": 0.15}])
def test_a_score_that_is_too_low_for_one_race_gets_its_own_calibration(threshold):
    random = np.random.default_rng(1)
    markers, black = random.normal(size=(10_000, 3)), random.random(10_000) < 0.12
    died = random.random(10_000) < 1 / (1 + np.exp(2.7 - 0.8 * markers.sum(axis=1) - black))
    table = pl.from_numpy(markers).with_columns(race=pl.Series(np.where(black, "black", "white")), died=1 * died)
    settings = {"groups": ["race"], "exclude": ["race"], "targets": ["race=black"], "model": "logistic"}
    methods = ["dp", "group-threshold", "group-calibration"]
    results = Trial(table, **settings, methods=methods, threshold=threshold).results()
    assert results.recommendation == ("group-calibration", [*results.targets])
    assert judged(results, "group-calibration", *results.targets).falls("log_loss")


def test_dp_is_no_threshold_effect_on_the_demos_group_and_is_kept_to_it():
    recommended = 0
    for seed in range(3):
        results = Trial(simulate_cohort(), targets=["group=different", "group=alike"], seed=seed).results()
        different, alike = (judged(results, "dp", target) for target in results.targets)
        assert different.rises("roc")
        assert different.verdict == "helps" != alike.verdict
        assert results.recommendation in (("dp", [different.group]), None)
        recommended += results.recommendation is not None
        # Nobody else's flags change, so the cohort gains what the group does, over all the rows.
        share = (different.events + different.non_events) / 10_000
        benefit = results.judgements[1].effect.differences["net_benefit"]
        assert benefit.value == pytest.approx(share * different.differences["net_benefit"].value)
    # At seed 0 the adjusted p-value is so near 0.05 that rounding in training decides it.
    assert recommended >= 2


def test_stored_judgements_keep_their_figures_and_help_no_new_target(stored_release):
    folder = stored_release / "results"
    job = ResultsFolder(folder).job()
    disclosed = DisclosedResults(
        load_results(job, Workspace(DirectoryStore(folder / "private/store"))), shareable=False
    )
    found, stored = tables.verdicts(disclosed), pl.read_csv(folder / "private/verdicts.csv")
    assert found.columns[: stored.width] == stored.columns
    assert found["recall_change_p"].equals(stored["recall_change_p"])
    assert (found["verdict"] == "helps").equals(stored["verdict"] == "helps")
    assert summary.summarise(disclosed).verdicts.rows
