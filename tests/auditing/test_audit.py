"""`equiprog audit` and `equiprog.audit`: inputs on which audit tools go wrong, and Fairlearn as a reference."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import equiprog
from equiprog.cli.main import main
from equiprog.errors import InputError
from tests.helpers.environment import EQUIPROG
from tests.helpers.scores import fairlearn_frame, simulated_scores


def audit(outcome, score, group="a", **options):
    table = pl.DataFrame({"died": outcome, "risk": score}, strict=False)
    table = table.with_columns(race=pl.lit(group) if isinstance(group, str) else pl.Series(group))
    return equiprog.audit(table, "died", "risk", "race", **{"threshold": 0.5, "min_cell": 0} | options)


def figures(found, group, column="value", **more):
    return dict(found.metrics.filter(group=group, **more).select("metric", column).rows())


@pytest.fixture(scope="module")
def scores():
    return simulated_scores(3000)


def test_a_group_without_events_has_no_recall_and_no_gap():
    found = audit([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.6, 0.2, 0.7, 0.1], list("AAAABB"))
    a, b = figures(found, "A"), figures(found, "B")
    assert (a["roc"], a["recall_c1"], b["recall_c0"], b["roc"], b["recall_c1"]) == (0.75, 0.5, 0.5, None, None)
    assert figures(found, "A", "gap")["recall_c1"] is figures(found, "B", "gap")["recall_c1"] is None
    assert found.disparity["ratio"].count() == 0


def test_an_audit_can_be_sent_to_another_process():
    found = pickle.loads(pickle.dumps(audit([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])))
    assert figures(found, "a")["roc"] == 0.75


def test_no_threshold_is_chosen_without_non_events():
    with pytest.raises(InputError, match="validation has no non-events"):
        audit([1, 1, 1, 0], [0.9, 0.6, 0.3, 0.1], threshold=None)
    with pytest.raises(InputError, match="one class"):
        audit([1, 1, 1], [0.9, 0.6, 0.3], threshold=None)


def test_a_blank_group_is_counted_everywhere():
    found = audit([1, 0, 1, 0, 1, 0, 1], [0.6] * 7, [*"AAAABB", " "])
    assert dict(found.metrics.select("group", "n").rows()) == {"all": 7, "A": 4, "B": 2, "(missing)": 1}
    assert ">(missing)</text>" in found.report()


def test_one_value_outside_the_probabilities_is_taken_for_a_possible_code():
    with pytest.raises(InputError, match=r"code for unknown, list it in `.*missing`"):
        audit([1, 0, 1, 0], [0.9, -1, -1, 0.7])
    with pytest.raises(InputError, match=r"\)\. If they are percentages"):
        audit([1, 0, 1, 0], [90, 0.5, 20, 70])


def test_a_missing_score_is_an_error_and_a_missing_outcome_is_counted():
    with pytest.raises(InputError, match="'risk' is missing in 1 of 4"):
        audit([1, 0, 1, 0], [0.9, None, 0.2, 0.7])
    found = audit([1, 0, 9, 0], [0.9, 0.1, 0.2, 0.7], missing=9)
    assert ">No outcome is recorded: 1</text>" in found.report()
    assert "Some of the data was left out" in found.report()


@pytest.mark.parametrize("kind", [pl.Float64, pl.Float32, pl.String])
@pytest.mark.parametrize("threshold", [0.8, 0.7])
def test_a_high_score_means_the_event_and_the_threshold_itself_is_flagged(kind, threshold):
    risks = pl.Series([0.9, 0.85, threshold, 0.3, 0.95, 0.4, 0.2]).cast(kind)
    found = figures(audit([1, 1, 1, 1, 0, 0, 0], risks, threshold=threshold), "all")
    assert [found[name] for name in ("recall_c1", "recall_c0", "precision_c1")] == pytest.approx([3 / 4, 2 / 3, 3 / 4])


def test_opposite_gaps_do_not_cancel():
    counts = [160, 40, 20, 180, 120, 80, 60, 140]
    found = audit(*(np.repeat(values, counts) for values in ([1, 1, 0, 0] * 2, [0.9, 0.1] * 4, list("AAAABBBB"))))
    gaps, highs = figures(found, "B", "gap"), figures(found, "B", "gap_high")
    assert (gaps["recall_c1"], gaps["recall_c0"], gaps["flag_rate"]) == pytest.approx((-0.2, -0.2, 0))
    assert max(highs["recall_c1"], highs["recall_c0"]) < 0
    assert "race: B. The score misses more deaths: it catches 60% of them, against 80%" in " ".join(found.summary)
    assert "raises more false alarms: it flags 30% of those without the outcome, against 10%" in found.report()


def test_crossed_columns_equal_a_ready_made_one(scores):
    table = scores.with_columns(both=pl.col("race") + " & " + pl.col("sex"))
    metrics = equiprog.audit(table, "died", "risk", ["race & sex", "both"], threshold=0.3).metrics
    crossed, ready = (metrics.filter(attribute=name).drop("attribute") for name in ("race & sex", "both"))
    assert crossed["group"].n_unique() == 10
    assert crossed.equals(ready)


def test_long_and_odd_column_names_are_shown_in_full(scores):
    names = [f"{place:02}/ a.b, * c:1{'x' * 25}" for place in range(20)]
    table = scores.head(300).with_columns(**dict.fromkeys(names, pl.col("sex")))
    page = equiprog.audit(table, "died", "risk", names, threshold=0.3).report()
    assert all(name in page for name in names)


def test_it_equals_fairlearn(scores):
    found = equiprog.audit(scores.to_pandas(), "died", "risk", ["race", "sex"], threshold=0.3)
    for attribute in "race", "sex":
        frame = fairlearn_frame(scores, attribute, 0.3)
        for group, expected in [("all", frame.overall), *frame.by_group.iterrows()]:
            ours = figures(found, group)
            assert {name: ours[name] for name in expected.index} == pytest.approx(dict(expected), abs=1e-12)
        ratio = found.disparity.filter(attribute=attribute, metric="recall_c1")["ratio"].item()
        assert 1 / ratio == pytest.approx(frame.ratio()["recall_c1"])


def test_scores_are_not_recalibrated_and_a_threshold_is_cross_fitted(scores):
    found = equiprog.audit(scores.with_columns(pl.col("risk") / 100), "died", "risk", "sex")
    overall = figures(found, "all")
    assert overall["observed_expected"] == pytest.approx(100 * scores["died"].sum() / scores["risk"].sum())
    assert overall["balanced_accuracy"] > 0.65
    assert "the data picked it" in " ".join(found.summary)


def test_a_cross_fitted_threshold_is_not_flattered_by_its_own_rows():
    random = np.random.default_rng(0)
    found = [figures(audit([0, 1] * 20, random.random(40), threshold=None), "all") for _ in range(40)]
    # The best threshold for these very rows would average about 0.58.
    assert np.mean([metrics["balanced_accuracy"] for metrics in found]) < 0.53


@pytest.mark.parametrize("threshold", [0.25, None])
def test_scales_and_directions_change_no_flag(scores, threshold):
    table = scores.with_columns(safe=1 - pl.col("risk"), points=100 - 100 * pl.col("risk"))
    usual, safe, points = (
        figures(equiprog.audit(table, "died", name, "sex", threshold=threshold and cut, **options), "female")
        for name, cut, options in (
            ("risk", 0.25, {}),
            ("safe", 0.75, {"lower_is_riskier": True}),
            ("points", 75, {"lower_is_riskier": True, "points": True}),
        )
    )
    assert safe == pytest.approx(usual)
    assert points == pytest.approx(
        usual | dict.fromkeys(["observed_expected", "calibration_slope", "brier", "net_benefit"])
    )


def test_a_patients_repeated_rows_narrow_no_interval(scores):
    once = scores.with_row_index("id")
    found = [
        equiprog.audit(table, "died", "risk", "sex", threshold=0.3, patient="id")
        for table in (once, pl.concat(once.with_columns(day=day) for day in range(4)))
    ]
    assert figures(found[1], "all", "low") == pytest.approx(figures(found[0], "all", "low"))


def test_a_repeated_id_stops_an_audit_that_names_no_patient(scores):
    once = scores.with_row_index("mrn")
    twice, columns = pl.concat(once.with_columns(day=day) for day in range(2)), ("died", "risk", "sex")
    with pytest.raises(InputError, match=r"'mrn' looks like a patient id and repeats.*`--patient none`"):
        equiprog.audit(twice, *columns, threshold=0.3)
    assert equiprog.audit(twice, *columns, threshold=0.3, patient="none").private.cohort.patient.max() == 5999
    assert equiprog.audit(once, *columns, threshold=0.3).private.cohort.patient.max() == 2999


def test_pandas_columns_as_people_have_them():
    race = pd.Series(["a", 1, None, "=a"], dtype=object)
    table = pd.DataFrame({"died": ["Dead", "Alive"] * 2, "risk": [0.9, 0.1, 0.4, 0.6], "race": race, 0: [[1]] * 4})
    found = equiprog.audit(table.set_axis([7, 7, 3, 1]), "died", "risk", "race", threshold=0.5, positive="Dead")
    assert set(found.metrics["group"]) == {"all", "a", "1", "=a", "(missing)"}
    assert figures(found, "all")["recall_c1"] == 0.5


def command(folder, scores, *options):
    scores.write_csv(folder / "scores.csv")
    return main(["audit", str(folder / "scores.csv"), "--outcome", "died", "--out", str(folder / "out"), *options])


def test_the_command_compares_several_scores_in_pairs(tmp_path, scores, capsys):
    table = scores.with_columns(original=pl.col("risk") * 0.8)
    options = "--score risk --score original --group Sex age:30,40,50 --threshold 0.3"
    assert command(tmp_path, table, *options.split()) == 0
    out, printed = tmp_path / "out", capsys.readouterr().out
    assert str(out / "report.html") in printed
    assert str(out / "private/report.html") in printed
    metrics = pl.read_csv(out / "private/metrics.csv")
    assert metrics.filter(attribute="age")["group"].unique(maintain_order=True).to_list() == [
        "<30",
        "30-39",
        "40-49",
        "50+",
    ]
    recalls = dict(metrics.filter(group="all", metric="recall_c1").select("method", "value").rows())
    pairs = pl.read_csv(out / "private/comparisons.csv").filter(group="all", method="original", against="risk")
    changes = {metric: change for metric, *change in pairs.select("metric", "difference", "low", "high").rows()}
    assert changes["recall_c1"][0] == pytest.approx(recalls["original"] - recalls["risk"])
    assert changes["recall_c1"][2] < 0
    # Both rank alike, in every draw.
    assert changes["roc"] == pytest.approx([0, 0, 0], abs=1e-9)
    assert json.loads((out / "run.json").read_text())["audit"]["threshold"] == [0.3]
    assert command(tmp_path, table, "--score", "risk", "--group", "sex") == 0
    assert set(pl.read_csv(out / "metrics.csv")["method"]) == {"audited"}
    assert not (out / "comparisons.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--score rsk --group sex", "no column 'rsk', which `--score` names. Did you mean 'risk'?"),
        ("--score age --group sex", "add `--points`"),
        ("--score sex --group race", "`--missing`"),
        ("--score risk --group sex --threshold 30", "`--threshold` lies outside 0 to 1"),
        ("--score risk --group sex --threshold nan", "`--threshold`: Input should be a finite number"),
        ("--score risk --group sex --threshold 0.1 0.2", "one for each"),
        ("--score risk --group age:50,40", "rising order"),
        ("--score risk --group risk", "`--group age:40,60,80`"),
        ("--score risk --group died", "names the outcome"),
        ("--score risk --group sex --min-cell -1", "`--min-cell`"),
        ("--score risk --group sex --outcome race", "`--positive`"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(tmp_path, scores, capsys, options, message):
    assert command(tmp_path, scores, *options.split()) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_audit_does_not_replace_a_study(tmp_path, scores):
    (tmp_path / "out/private/store/data").mkdir(parents=True)
    (tmp_path / "out/report.html").write_text("a study's")
    assert command(tmp_path, scores, "--score", "risk", "--group", "sex") == 2
    assert (tmp_path / "out/report.html").read_text() == "a study's"


def test_importing_the_package_or_the_command_loads_no_heavy_library():
    code = "import sys, equiprog.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_names_with_accents_can_be_typed_under_an_ascii_locale(tmp_path, scores):
    scores.head(300).rename({"race": "région"}).write_csv(file := tmp_path / "hôpital.csv")
    options = ["--outcome", "died", "--score", "risk", "--group", "région", "--threshold", "0.3", "--out", tmp_path]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run([EQUIPROG, "audit", file, *options], env=ascii_only, check=True)
    assert ",région,a," in (tmp_path / "metrics.csv").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "run.json").read_bytes())["audit"]["data"] == "hôpital.csv"
