"""The report's analyses, from evaluations written by hand."""

import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest

from equiprog.config.study import Study
from equiprog.data.groups import EVERYONE, OWN, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.disparity import relative_disparity
from equiprog.evaluation.metrics import ALL_METRICS
from equiprog.evaluation.results import Evaluation, GroupMetrics, Patients
from equiprog.explain.variables import Importance, PopulationImportance, VariableImportance
from equiprog.methods.by_group import GroupThreshold
from equiprog.methods.registry import METHODS
from equiprog.report import analysis_words, caveats, metric_tables, tables
from equiprog.report.render import page
from equiprog.results import StudyResults
from equiprog.spreadsheets import to_csv

A, B, C, D = (Group.of(("race", label)) for label in "abcd")
EVENTS = {A: 400, B: 100, C: 50, D: 15}


def evaluation(method, target, sensitivities, events=EVENTS, **more):
    """Each group has twice as many rows as events, and every metric but sensitivity is 0.5."""
    events = {EVERYONE: sum(events.values())} | events
    metrics = [
        GroupMetrics(
            group=group,
            n=2 * count,
            events=count,
            values=dict.fromkeys(ALL_METRICS, 0.5) | {"recall_c1": sensitivity},
            # No cell is small unless the group is.
            patients=Patients(*[count] * 6),
        )
        for (group, count), sensitivity in zip(events.items(), sensitivities, strict=True)
    ]
    return Evaluation(method=method, target=getattr(target, "name", target), metrics=metrics, **more)


# Sensitivities of everyone, then of a, b, c and d.
ORIGINAL = evaluation("original", "", [0.75, 0.8, 0.7, 0.4, 0.2])
DP_FOR_B = evaluation("dp", B, [0.7, 0.6, 0.9, 0.7, 0.2])
DP_FOR_C = evaluation("dp", C, [0.7, 0.5, 0.8, 0.6, 0.2])


@pytest.fixture(scope="module")
def disclosed_of(cohort_of):
    def build(*evaluations, events=EVENTS, explanations=(), shareable=False, **settings):
        races = [group.label for group, count in events.items() for _ in range(2 * count)]
        cohort = cohort_of({"race": races}, groups=["race"])
        methods = [tested.method for tested in evaluations]
        study = Study(data="cohort.csv", outcome="died", groups=["race"], methods=methods, **settings)
        return DisclosedResults(StudyResults(study, cohort, [B, C], evaluations, explanations), shareable)

    return build


def rows(table):
    return list(csv.DictReader(io.StringIO(to_csv(table).decode())))


def sensitivity_disparities(disclosed):
    return {row["method"]: row for row in rows(tables.disparity(disclosed)) if row["metric"] == "recall_c1"}


def texts(table):
    return {row.label: [entry.text for entry in row.entries] for row in table.rows}


@pytest.mark.parametrize(
    ("values", "ratio"),
    [
        ([0.8, 0.4, 0.5], 2),
        ([0.3, 0.3], 1),
        ([0.8, 0], None),
        ([0.3, -0.1], None),
        ([0.8, 0.4, None], None),
        ([1], None),
    ],
)
def test_relative_disparity(values, ratio):
    assert relative_disparity(dict(zip([A, B, C], values, strict=False))).ratio == ratio


def test_disparity_scores_each_target_by_its_own_model_and_other_groups_by_the_original(disclosed_of):
    smote = evaluation("smote", "", [0.7, 0.75, 0.6, 0.5, 1])
    found = sensitivity_disparities(disclosed_of(ORIGINAL, DP_FOR_B, DP_FOR_C, smote))
    # Group d has 15 events, so no method is judged on it. Under DP, a has 0.8, b 0.9 and c 0.6.
    assert {method: float(row["ratio"]) for method, row in found.items()} == pytest.approx(
        {"original": 0.8 / 0.4, "dp": 0.9 / 0.6, "smote": 0.75 / 0.5}
    )
    assert [found["dp"][name] for name in ("groups", "highest", "lowest", "chance_median")] == ["3", "b", "c", ""]


def test_a_method_that_could_not_run_on_a_target_has_no_disparity_and_says_why(disclosed_of):
    refused = Evaluation(method="dp", target=C.name, not_applicable="it needs 6 events", private_note="It has 4.")
    shareable, private = (disclosed_of(ORIGINAL, DP_FOR_B, refused, shareable=flag) for flag in (True, False))
    assert sensitivity_disparities(shareable)["dp"]["ratio"] == ""
    assert rows(tables.selection(shareable))[0]["note"] == "not applicable, because it needs 6 events"
    assert "because it needs 6 events. It has 4." in page(private, "")
    assert "because it needs 6 events." in page(shareable, "")
    assert "It has 4" not in page(shareable, "")


def test_a_small_group_takes_no_other_out_of_the_shareable_disparity(disclosed_of):
    events = EVENTS | {D: 5}
    original = evaluation("original", "", [0.75, 0.8, 0.7, 0.5, 0.2], events)
    shareable, private = (disclosed_of(original, events=events, shareable=flag) for flag in (True, False))
    assert float(sensitivity_disparities(shareable)["original"]["ratio"]) == pytest.approx(0.8 / 0.5)
    assert float(sensitivity_disparities(private)["original"]["ratio"]) == pytest.approx(0.8 / 0.5)


def test_a_key_case_is_a_target_on_which_its_own_model_has_the_highest_sensitivity(disclosed_of):
    disclosed = disclosed_of(ORIGINAL, DP_FOR_B, DP_FOR_C)
    [matrix] = analyses.cross_groups(disclosed)
    # On c, the model for b has 0.7 and c's own 0.6.
    assert matrix.key_cases == {B: True, C: False}
    assert texts(metric_tables.cross_group(disclosed, matrix, "recall_c1")) == {
        "a": ["0.80", "0.60", "0.50"],
        "b": ["0.70", "0.90\u00a0★", "0.80"],
        "c": ["0.40", "0.70", "0.60"],
        "d": ["0.20", "0.20", "0.20"],
    }
    assert "Key cases here: 1 of 2 targets." in page(disclosed, "")


def test_a_model_that_only_equals_the_original_is_no_key_case(disclosed_of):
    kept = ORIGINAL.model_copy(update={"method": "dp", "target": B.name})
    assert "Key cases here: 0 of 1 target shown." in page(disclosed_of(ORIGINAL, kept), "")


def test_changes_are_from_the_original(disclosed_of):
    per_group = evaluation("group-threshold", OWN, [0.75, 0.7, 0.7, 0.66, 0.2])
    disclosed = disclosed_of(ORIGINAL, DP_FOR_B, per_group)
    assert {
        label: row[:2] for label, row in texts(metric_tables.group_changes(disclosed, "group-threshold")).items()
    } == {
        "a": ["400", "−0.10"],
        "b": ["100", "0.00"],
        "c": ["50", "+0.26"],
        "d": ["15", "0.00"],
    }


def test_a_new_method_joins_the_section_that_it_names(disclosed_of, monkeypatch):
    class Lowered(GroupThreshold):
        title = "Lowered threshold"

    monkeypatch.setitem(METHODS, "lowered", Lowered())
    lowered = [evaluation("lowered", target, [0.75, 0.8, 0.7, 0.66, 0.2]) for target in (B, C, OWN)]
    section = page(disclosed_of(ORIGINAL, *lowered), "").split('<section id="thresholds">')[1].split("</section>")[0]
    assert "Lowered threshold: every group&#39;s change" in section
    assert ">Lowered threshold</text>" in section
    assert "+0.26" in section  # in c, from 0.40 to 0.66


def test_each_model_of_a_grid_is_judged_by_its_own_figures(disclosed_of):
    disclosed = disclosed_of(
        ORIGINAL.model_copy(update={"model": "dropout 0.1"}),
        evaluation("original", "", [0.7, 0.75, 0.6, 0.25, 0.2], model="dropout 0.2"),
        model={"dropout": [0.1, 0.2]},
    )
    assert texts(metric_tables.performance_by_model(disclosed, "original", "recall_c1")) == {
        "dropout 0.1": ["0.75", "0.70", "0.40"],
        "dropout 0.2": ["0.70", "0.60", "0.25"],
    }
    [table] = metric_tables.disparity_by_model(disclosed, "original")
    assert texts(table) == {"dropout 0.1": ["2.00", "1.00", "1.00"], "dropout 0.2": ["3.00", "1.00", "1.00"]}


def importance(method, target, patients, **values):
    variables = [
        VariableImportance(variable=name, shap_sum=value, shap_avg=value / 2) for name, value in values.items()
    ]
    populations = [
        PopulationImportance(population=name, rows=count, patients=count, variables=variables)
        for name, count in (("all", 100), (B.name, patients))
    ]
    return Importance(method=method, target=target, populations=populations)


def test_importance_shifts_are_in_shares_of_the_total(disclosed_of):
    explanations = [importance("original", "", 50, x=6, y=1, z=3), importance("dp", B.name, 50, x=4, y=10, z=6)]
    disclosed = disclosed_of(ORIGINAL, DP_FOR_B, explanations=explanations)
    # z doubles, but so does the total.
    assert analysis_words.importance_shift(disclosed, B) == (
        "On these patients DP relies more on y (10% to 50%), and less on x (60% to 20%)."
    )
    assert list(rows(tables.importance(disclosed))[-2].values()) == ["dp", "race=b", "race=b", "y", "10.0", "5.0"]


def test_importance_on_few_patients_is_private(disclosed_of):
    explanations = [importance("original", "", 10, x=6, y=1), importance("dp", B.name, 10, x=4, y=10)]
    for shareable in True, False:
        disclosed = disclosed_of(ORIGINAL, DP_FOR_B, explanations=explanations, shareable=shareable)
        shown = {row["population"] for row in rows(tables.importance(disclosed)) if row["shap_sum"]}
        assert shown == ({"all"} if shareable else {"all", "race=b"})
        assert ("on these patients" in page(disclosed, "").lower()) is not shareable


def test_a_protected_trait_is_found_however_its_column_is_cased(cohort_of):
    columns = {name: np.arange(60) % 7 for name in ("AgeAtDiagnosis", "patientRace", "dosage", "Stage")}
    found = SimpleNamespace(labels={}, cohort=cohort_of(columns, exclude="sex"))
    assert caveats.protected_inputs(found) == ["AgeAtDiagnosis", "patientRace"]
