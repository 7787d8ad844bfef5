"""An audit has all that a study has: follow-up time, codes, renames, flags, and the guards of its outcomes."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import equiprog
from equiprog.cli.main import main
from equiprog.disclosure.rounding import Rounding
from equiprog.errors import InputError
from tests.helpers import simulated_samples as simulated
from tests.helpers.incidence import aalen_johansen
from tests.helpers.nhanes import NHANES, followed_adults
from tests.helpers.scores import simulated_scores


def audit(table, outcome=None, **options):
    usual = {"score": "risk", "group": ["race", "sex"], "threshold": 0.2, "min_cell": 0, "search": False}
    return equiprog.audit(table, outcome, **usual | options)


def figures(found, group="all", column="value", **more):
    return dict(found.metrics.filter(group=group, **more).select("metric", column).rows())


def incidence(table):
    return aalen_johansen(table["months"].to_numpy(), table["status"].to_numpy(), simulated.HORIZON)


@pytest.mark.parametrize("competing", [0, 0.3])
def test_net_benefit_is_that_of_the_incidence_among_the_flagged(competing):
    table = simulated.followed(1, competing=competing)
    flagged = table.filter(pl.col("risk") >= 0.2)
    share, rate = len(flagged) / len(table), incidence(flagged)
    found = figures(audit(table, **simulated.FOLLOW_UP))
    assert (found["flag_rate"], found["precision_c1"]) == pytest.approx((share, rate))
    assert found["net_benefit"] == pytest.approx(share * (rate - (1 - rate) * 0.2 / 0.8))


@pytest.mark.parametrize("shape", [{}, {"by_group": 0.6}, {"by_risk": 0.3, "longest": 140}])
def test_a_true_risk_is_calibrated_however_follow_up_is_cut_short(shape):
    table = simulated.followed(2, rows=30_000, **shape)
    found = audit(table, **simulated.FOLLOW_UP)
    assert figures(found)["observed_expected"] == pytest.approx(1, abs=0.04)
    assert figures(found, "b")["observed_expected"] == pytest.approx(1, abs=0.08)
    assert found.findings.is_empty()


def test_a_group_that_is_followed_less_long_keeps_its_flag_rate():
    table = simulated.followed(4, by_group=0.6)
    flag_rate = (table.filter(race="b")["risk"] >= 0.2).mean()
    assert figures(audit(table, **simulated.FOLLOW_UP, group="race"), "b")["flag_rate"] == pytest.approx(flag_rate)


@pytest.mark.skipif(not NHANES.exists(), reason="needs the public cohorts")
def test_nhanes_agrees_with_kaplan_meier():
    table = followed_adults().with_columns(risk=1 / (1 + (7.5 - 0.085 * pl.col("age")).exp()))

    def ratios(horizon):
        found = audit(table, time="time", event="status", horizon=horizon, group="ethnicity")
        return dict(found.metrics.filter(metric="observed_expected").select("group", "value").rows())

    def events(rows, horizon):
        return len(rows) * aalen_johansen(rows["time"].to_numpy(), rows["status"].to_numpy(), horizon)

    groups = {"all": table} | {str(code): table.filter(ethnicity=code) for code in (1, 2, 3, 4)}
    expected = {label: events(rows, 60) / rows["risk"].sum() for label, rows in groups.items()}
    assert ratios(60) == pytest.approx(expected, abs=0.02)
    # The old are censored sooner, so over ten years one curve for all ages is 7% too low.
    decades = table.with_columns(decade=(pl.col("age") // 10).clip(3, 8)).partition_by("decade")
    assert ratios(120)["all"] == pytest.approx(
        sum(events(rows, 120) for rows in decades) / table["risk"].sum(), abs=0.02
    )


@pytest.mark.parametrize(
    ("table", "where"),
    [
        (simulated.blanked(1, share=0.1, in_group=0.3), "between the groups of 'race'"),
        (simulated.blanked(1, share=0.1, in_high_risks=0.25), "low and high values of 'risk'"),
        (simulated.blanked_if_censored(1, rows=10_000), "low and high values of 'risk'"),
    ],
)
def test_selective_blanks_stop_an_audit_until_they_are_said_to_be_random(table, where):
    with pytest.raises(InputError, match=f"{where}.*`--time`.*`--missing-at-random`"):
        audit(table, "died")
    assert figures(audit(table, "died", missing_at_random=True), column="n")["roc"] == table["died"].count()


def test_random_blanks_stop_nothing_even_where_patients_repeat():
    for seed in range(5):
        audit(simulated.blanked(seed, rows=500, visits=8), "died", patient="patient")


@pytest.mark.parametrize("words", [(1, 0), ("yes", "No"), (True, False)])
def test_flags_get_the_metrics_of_flags_and_no_others(words):
    table = simulated_scores(2000)
    flags = table.with_columns(risk=pl.when(pl.col("risk") >= 0.2).then(pl.lit(words[0])).otherwise(pl.lit(words[1])))
    found, scored = audit(flags, "died", threshold=None), figures(audit(table, "died"))
    defined = {name: value for name, value in figures(found).items() if value is not None}
    assert {"recall_c1", "recall_c0", "precision_c1", "flag_rate"} <= defined.keys()
    assert not {"roc", "pr_c1", "observed_expected", "brier"} & defined.keys()
    assert defined == pytest.approx({name: scored[name] for name in defined})
    assert figures(audit(flags, "died"))["net_benefit"] == pytest.approx(scored["net_benefit"])
    assert found.private.scores[0].flags
    assert found.report()


@pytest.mark.parametrize("scores", [["alert", "risk"], ["risk", "alert"]])
def test_flags_can_be_compared_with_a_risk(scores):
    table = simulated_scores(2000).with_columns(alert=pl.col("risk") >= 0.4)
    found = audit(table, "died", score=scores, min_cell=11)
    assert figures(found, method="risk")["observed_expected"] == pytest.approx(
        table["died"].sum() / table["risk"].sum()
    )
    assert figures(found, method="alert")["observed_expected"] is None
    assert found.comparisons.filter(metric="roc")["difference"].count() == 0
    assert found.report()


def test_several_scores_are_rounded_alike_in_whatever_order_they_were_stored():
    table = simulated_scores(300).with_columns(half=pl.col("risk") / 2)
    cohort = audit(table, "died", score=["risk", "half"]).private.cohort
    assert Rounding.of(cohort, 11) == Rounding.of(replace(cohort, scores=dict(reversed(cohort.scores.items()))), 11)


def test_a_reversed_score_is_noticed_and_a_useless_one_is_not():
    table = simulated_scores(2000).with_columns(safe=1 - pl.col("risk"), noise=pl.col("risk").shuffle(0))
    assert audit(table, "died", score=["risk", "safe", "noise"]).shareable.reversed_scores == ["safe"]
    assert audit(table, "died", score="safe", lower_is_riskier=True).shareable.reversed_scores == []


def test_small_hospitals_are_pooled_and_a_failing_large_one_is_found():
    sizes = np.repeat([300, 40, 5], [10, 290, 100])
    table = simulated_scores(sizes.sum()).with_columns(hospital=np.repeat(np.arange(400), sizes))
    table = table.with_columns(pl.when(hospital=3).then(pl.col("risk") / 5).otherwise("risk"))
    found = audit(table, "died", group="hospital", min_cell=11)
    rows = dict(found.metrics.filter(attribute="hospital").select("group", "n").rows())
    assert (len(rows), rows["299"], rows["(other)"]) == (301, 40, 500)
    assert found.private.cohort.manifest.attributes["hospital"].pooled == 100
    assert set(found.findings["group"]) == {"hospital=3"}


def test_a_column_whose_name_reads_as_two_is_one_group():
    table = simulated_scores(300).rename({"race": "Race & Ethnicity", "sex": "sex:1"})
    found = audit(table, "died", group=["Race & Ethnicity", "sex:1", "age:50"])
    assert set(found.metrics["attribute"]) == {"all", "Race + Ethnicity", "sex:1", "age"}
    with pytest.raises(InputError, match="no column 'rce'"):
        audit(table, "died", group="age:50 & rce")


def test_the_command_gives_what_its_study_gives(tmp_path):
    table = simulated.followed(3, rows=1500).with_row_index("mrn").with_columns(weight=1 + pl.col("mrn") % 3)
    table = table.with_columns(age=pl.when(pl.col("mrn") % 9 == 0).then(7).otherwise(20 + pl.col("mrn") % 70))
    table.write_csv(tmp_path / "a.csv")
    options = (
        "--score risk --threshold 0.2 --group race age:50 race&sex --time months --event status --horizon 60 "
        "--weight weight --rename race:c=other race:d=other --drop-rows mrn=1234 --missing age=7 --label relapse"
    )
    assert main(["audit", str(tmp_path / "a.csv"), *options.split(), "--out", str(tmp_path / "audit")]) == 0
    study = {
        "data": {"path": tmp_path / "a.csv", "missing": {"age": [7]}},
        "outcome": {"time": "months", "event": "status", "horizon": 60},
        "groups": {
            "race": {"column": "race", "rename": {"c": "other", "d": "other"}},
            "age": {"column": "age", "bands": [50]},
            "sex": "sex",
        },
        "cross_tables": ["race & sex"],
    }
    study |= {
        "score": "risk",
        "threshold": {"risk": 0.2},
        "methods": [],
        "weight": "weight",
        "drop_rows": {"mrn": 1234},
    }
    equiprog.run_study(study, tmp_path / "study")
    audited, studied = (pl.read_csv(tmp_path / name / "private/metrics.csv") for name in ("audit", "study"))
    assert audited.drop("method").equals(studied.drop("method"))
    assert {"other", "(missing)", "other & male"} <= set(audited["group"])
    record = json.loads((tmp_path / "audit/run.json").read_text())
    assert record["study"]["outcome"]["label"] == "relapse"
    assert "1234" not in json.dumps([record["audit"], record["study"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": None}, "Give `--outcome`"),
        ({"time": "age"}, "all of `--time`, `--event` and `--horizon`"),
        ({"outcome": None, "time": "age", "event": "died", "horizon": -1}, "`--horizon`: Input should be greater"),
        ({"competing": 2}, "`--competing` needs follow-up time"),
        ({"weight": "wt"}, "no column 'wt', which `--weight` names"),
        ({"rename": "race"}, "`--rename`: Write COLUMN:OLD=NEW"),
        ({"rename": {"rce": {"a": "b"}}}, "Did you mean 'race'"),
        ({"rename": {"race": {"z": "b"}}}, "`--rename` names 'z', which no row has"),
        ({"drop_rows": "a"}, "COLUMN=VALUE"),
        ({"drop_rows": {"race": "z"}}, "`--drop-rows` matches no row"),
        ({"missing": "ag=1"}, "no column 'ag', which `--missing` names"),
        ({"snooze": 4}, "`--snooze` need `--at` and `--event-at`"),
        ({"at": "age"}, "both `--at` and `--event-at`"),
        ({"delimiter": "x"}, "`--delimiter`"),
    ],
)
def test_errors_name_the_options(options, message):
    with pytest.raises(InputError) as refused:
        audit(simulated_scores(300), **{"outcome": "died"} | options)
    assert message in str(refused.value)
