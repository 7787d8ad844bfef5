import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

from equiprog.data.partition import Validation
from equiprog.errors import InputError
from equiprog.evaluation.calibration import calibrate
from equiprog.evaluation.metrics import METRICS, all_metrics
from equiprog.evaluation.selection import ValidationMetrics, choose, decide, validation_metrics
from equiprog.evaluation.threshold_rule import DecisionRule

PAPER = DecisionRule(calibration="isotonic")


def validation_of(outcome, weight=None):
    outcome = np.asarray(outcome, bool)
    return Validation(np.arange(len(outcome)), outcome, np.ones(len(outcome)) if weight is None else weight)


def random_case(seed):
    """Often tiny, tied, weighted, or without one class or any flag."""
    random = np.random.default_rng(seed)
    rows = random.choice([1, 2, 5, 40, 300])
    outcome = random.random(rows) < random.choice([0, 0.1, 0.5, 0.5, 0.7, 1])
    risk = (random.random(rows) * 0.7 + 0.3 * outcome).round(random.choice([0, 1, 6]))
    weight = random.uniform(0.2, 3, rows) if seed % 2 else np.ones(rows)
    return outcome, risk, risk >= random.choice([0, 0.3, 0.6, 2]), weight


def scikit_learn_metrics(outcome, risk, flagged, weight):
    weighted, expected = {"sample_weight": weight}, {}
    for name, truth, score, flag in ("c1", outcome, risk, flagged), ("c0", ~outcome, 1 - risk, ~flagged):
        precision, recall, f1, _ = sk.precision_recall_fscore_support(
            truth, flag, labels=[True], zero_division=np.nan, **weighted
        )
        curve = sk.precision_recall_curve(truth, score, **weighted) if truth.any() else None
        area = sk.auc(curve[1], curve[0]) if curve else np.nan
        expected |= {f"recall_{name}": recall[0], f"precision_{name}": precision[0], f"f1_{name}": f1[0]}
        expected[f"pr_{name}"] = area
    both, varied = len(set(outcome)) == 2, len(set(flagged)) == 2
    return expected | {
        "accuracy": sk.accuracy_score(outcome, flagged, **weighted),
        "balanced_accuracy": sk.balanced_accuracy_score(outcome, flagged, **weighted) if both else np.nan,
        "roc": sk.roc_auc_score(outcome, risk, **weighted) if both else np.nan,
        "mcc": sk.matthews_corrcoef(outcome, flagged, **weighted) if both and varied else np.nan,
    }


def test_metrics_equal_scikit_learns_and_are_null_where_undefined():
    nulls = set()
    for seed in range(200):
        case = random_case(seed)
        expected = {name: None if np.isnan(value) else value for name, value in scikit_learn_metrics(*case).items()}
        assert all_metrics(*case) == pytest.approx(expected, abs=1e-12), seed
        nulls |= {name for name, value in expected.items() if value is None}
    assert nulls == set(METRICS) - {"accuracy"}


def test_an_empty_group_has_no_metric():
    nothing = np.zeros(0, bool)
    assert set(all_metrics(nothing, np.zeros(0), nothing, np.zeros(0)).values()) == {None}


def test_calibration_equals_scikit_learns_isotonic_regression():
    probes = np.linspace(-0.5, 1.5, 101)
    for seed in range(100):
        outcome, scores, _, weight = random_case(seed)
        expected = IsotonicRegression(out_of_bounds="clip").fit(scores, outcome, weight).predict(probes)
        calibrator, _ = calibrate(validation_of(outcome, weight), scores, "isotonic")
        np.testing.assert_allclose(calibrator(probes), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("rule", "threshold"),
    [
        ({"risk": 0.42}, 0.42),
        ({"recall": 0.5}, 0.75),  # catches 3 of 6
        ({"recall": 0.51}, 0.5),  # catches 5 of 6
        ({"recall": 1}, 0.25),
        ({"flag_rate": 0.45}, 0.5),  # flags 8 of 16
    ],
)
def test_a_studys_own_threshold_rule(rule, threshold):
    # Four scores, of four rows each, with 0, 1, 2 and 3 events.
    outcome = [row < events for events in range(4) for row in range(4)]
    decision = decide(validation_of(outcome), np.arange(4.0).repeat(4), DecisionRule(**rule, calibration="isotonic"))
    assert decision.threshold == threshold


def test_a_rare_outcome_gets_a_finer_grid():
    # Prevalence 1%, so steps of 0.01. Risks are 0 and 0.04: the paper's steps of 0.05 would flag all or nobody.
    scores, outcome = np.repeat([0.1, 0.9], [750, 250]), np.arange(1000) >= 990
    decision = decide(validation_of(outcome), scores, PAPER)
    assert decision.threshold == pytest.approx(0.01)
    assert decision(scores)[1].sum() == 250


def test_no_threshold_is_chosen_without_non_events():
    with pytest.raises(InputError, match="validation has no non-events"):
        decide(validation_of([1, 1, 1]), np.array([0.9, 0.6, 0.3]), PAPER)


@pytest.mark.parametrize(
    ("candidates", "chosen"),
    [
        ([(0.5, 0.99), (0.7, 0.2), (0.8, 0.3), (0.6, 0.4)], 3),  # the best PR area is not on the shortlist
        ([(0.7, 0.1), (0.7, 0.1), (0.7, 0.1), (0.7, 0.9)], 0),  # ties go to the earlier
        ([(0.6, 0.5), (0.7, 0.5)], 1),  # the second ranking keeps the first's order
        ([(None, 0.9), (0.0, 0.0)], 1),
    ],
)
def test_the_rule(candidates, chosen):
    assert choose([ValidationMetrics(0.5, *values) for values in candidates]) == chosen


@pytest.mark.parametrize("race", ["black", "asian", None])
def test_the_authors_selection_and_metrics_are_reproduced(real_data, race):
    scores, candidates, expected_metrics = (
        pl.read_csv(real_data / "conformance" / name)
        for name in ("scores.csv.gz", "expected_candidates.csv", "expected_metrics.csv")
    )
    of_target = pl.col("target").fill_null("") == (f"race={race}" if race else "")
    held, test = (scores.filter(part=part) for part in ("validation", "test"))
    validation = validation_of(held["outcome"])
    target = (held["race"] == race).to_numpy() if race else np.ones(len(held), bool)

    finalists = []
    for _, epochs in candidates.filter(of_target).sort("units", "epoch").group_by("units", maintain_order=True):
        columns = epochs["column"].to_list()
        decisions = [decide(validation, held[column].to_numpy(), PAPER) for column in columns]
        history = [
            validation_metrics(validation, held[column].to_numpy(), decision, target)
            for column, decision in zip(columns, decisions, strict=True)
        ]
        np.testing.assert_allclose(history, epochs.select(ValidationMetrics._fields).to_numpy(), atol=1e-8, rtol=0)
        best = choose(history)
        assert epochs["best_epoch"].cast(bool).arg_true().to_list() == [best]
        finalists.append((history[best], columns[best], decisions[best]))
    _, column, decision = finalists[choose([finalist[0] for finalist in finalists])]
    assert candidates.filter(of_target, pl.col("chosen").cast(bool))["column"].to_list() == [column]

    groups = expected_metrics.filter(of_target).to_dicts()
    assert len(groups) > 5
    for group in groups:
        rows = test if group["attribute"] == "all" else test.filter(pl.col(group["attribute"]) == group["group"])
        found = all_metrics(
            rows["outcome"].cast(bool).to_numpy(), *decision(rows[column].to_numpy()), np.ones(len(rows))
        )
        assert len(rows) == group["n"]
        assert found == pytest.approx({name: group[name] for name in METRICS}, abs=1e-8)
