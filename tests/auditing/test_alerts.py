"""Repeated scores as alerts: cases worked by hand, and plain pandas as a reference."""

import json
from datetime import datetime, timedelta

import polars as pl
import pytest

import equiprog
from equiprog.errors import InputError
from tests.helpers.repeated_scores import COLUMNS, PHYSIONET, alert_cells, pandas_alerts, sepsis_scores, ward_scores
from tests.helpers.simulated_series import write_hourly_study

# Each patient's event, hours of scores, and flagged hours.
STAYS = {
    "caught": (10, range(12), [1, 2, 5, 6, 10, 11]),
    "too early": (9, range(9), [2]),
    "too late": (3, range(6), [3, 4]),
    "snoozed": (8, range(8), [1, 3]),
    "never scored": (0, range(2), [0]),
    "false alarm": (None, range(10), [0, 3, 4, 8]),
    "quiet": (None, range(8), []),
}


def by_hand():
    rows = [
        (patient, hour, onset, 0.9 if hour in flagged else 0.1, "A")
        for patient, (onset, hours, flagged) in STAYS.items()
        for hour in hours
    ]
    return pl.DataFrame(rows, ["patient", "hour", "onset", "risk", "ward"], orient="row")


def audit(table, **options):
    usual = COLUMNS | {"group": "ward", "threshold": 0.5, "min_cell": 0, "search": False}
    return equiprog.audit(table, **usual | options)


def values(found):
    return {label: cell.values for label, cell in alert_cells(found.private).items()}


def as_timestamps(table):
    times = (datetime(2150, 3, 1) + pl.col(name) * timedelta(hours=1) for name in ("hour", "onset"))
    return table.with_columns(time.alias(name) for time, name in zip(times, ("hour", "onset"), strict=True))


@pytest.mark.parametrize("written", [lambda table: table, as_timestamps, lambda table: table.reverse()])
def test_a_ward_worked_by_hand(written):
    # The alerts: caught 1, 5; too early 2; snoozed 1, which silences 3; false alarm 0, 4, 8. Only 5 is timely.
    # The hours watched are 10 + 9 + 3 + 8 + 10 + 8 = 48.
    found = audit(written(by_hand()), window=5, snooze=4)
    expected = {"patient_sensitivity": 1 / 4, "patient_specificity": 1 / 2, "alerts_per_100_days": 100 * 7 / 2}
    assert values(found)["all"] == pytest.approx(expected | {"alert_ppv": 1 / 7, "lead_time_hours": 5})
    left_out = {loss.reason: (loss.rows, loss.patients) for loss in found.private.cohort.manifest.left_out}
    assert sorted(left_out.values()) == [(2, 1), (5, 2)]


def test_the_alerts_are_the_same_before_and_after_the_rest_of_the_audit():
    found = audit(ward_scores(4, 300).with_columns(half=pl.col("risk") / 2), score=["risk", "half"], threshold=0.15)
    early = found.alerts
    assert not found.metrics.is_empty()
    assert early.equals(found.alerts)
    assert early.height == 2 * 4 * 5


def test_without_a_snooze_every_flag_is_an_alert():
    # Of 4 + 1 + 2 + 4 alerts, caught's 5 and 6 and snoozed's 3 are timely. Each is 5 hours ahead at first.
    found = values(audit(by_hand(), window=5))["all"]
    assert (found["patient_sensitivity"], found["alert_ppv"], found["lead_time_hours"]) == (2 / 4, 3 / 11, 5)


def test_a_rows_outcome_is_an_event_within_the_window():
    events = audit(by_hand(), window=5).metrics.filter(group="all", metric="roc").select("n", "events").row(0)
    assert events == (48, 5 + 5 + 3 + 5)


def test_time_away_from_the_hospital_is_not_time_watched():
    table = by_hand()
    again = table.filter(patient="quiet").with_columns(pl.col("hour") + 5000)
    assert values(audit(pl.concat([table, again]), window=5))["all"]["alerts_per_100_days"] == pytest.approx(
        1100 * 24 / 56
    )


@pytest.mark.parametrize(("window", "snooze"), [(24, 0), (6, 2.5), (12, 8), (1000, 1e6)])
def test_it_equals_pandas_on_shuffled_rows(window, snooze):
    table = ward_scores(0, 600).sample(fraction=1, shuffle=True, seed=0)
    found = values(audit(table, threshold=0.15, window=window, snooze=snooze))
    for group, expected in pandas_alerts(table.to_pandas(), "ward", 0.15, window, snooze).items():
        assert found[group] == pytest.approx(expected, abs=1e-9)


@pytest.mark.skipif(not PHYSIONET.exists(), reason="needs the public cohorts")
def test_it_equals_pandas_on_physionet_2019():
    table = sepsis_scores(stays=3000)
    found = values(audit(table, group="sex", points=True, threshold=3, window=12, snooze=6))
    for group, expected in pandas_alerts(table.to_pandas(), "sex", 3, 12, 6).items():
        assert found[group] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("protocol", [{"folds": 3}, {"kind": "holdout", "split": [0.4, 0.2, 0.4], "repeats": 2}])
def test_an_hourly_study_counts_the_alerts_of_its_predictions(tmp_path, protocol):
    keys = {"protocol": protocol, "methods": [], "explain": False, "min_cell": 0, "model": {"kind": "logistic"}}
    (tmp_path / "again").mkdir()
    equiprog.run_study(write_hourly_study(tmp_path, 200, **keys), tmp_path / "out")
    study = write_hourly_study(tmp_path / "again", 200, **keys, alerts={"window": 8, "snooze": 3})
    results = equiprog.run_study(study, tmp_path / "out")
    assert json.loads((results.folder / "run.json").read_text())["models_trained"] == 0
    # A holdout's repeats are pooled, as if each had stays of its own.
    rows = results.predictions.with_columns(patient=pl.format("{} {}", "patient", "fold"), ward=pl.lit("A"))
    hour, labelled = pl.col("hour"), pl.col("hour").filter(outcome=1).min()
    onset = pl.when((labelled == hour.min()) & (hour.max() < labelled + 6)).then(hour.max() + 1).otherwise(labelled + 6)
    rows = rows.with_columns(onset=onset.over("patient"), risk=pl.col("flagged").cast(int))
    found = pl.read_csv(results.folder / "alerts.csv").filter(group="all")
    expected = pandas_alerts(rows.to_pandas(), "ward", 1, 8, 3)["all"]
    assert dict(found["metric", "value"].rows()) == pytest.approx(expected, rel=1e-4)


def test_a_weight_of_two_counts_as_a_second_patient():
    table = ward_scores(1, 400).with_columns(weight=1 + pl.col("patient") % 2)
    doubled = pl.concat([table, table.filter(weight=2).with_columns(-pl.col("patient"))]).drop("weight")
    weighted, expected = audit(table, threshold=0.15, weight="weight"), audit(doubled, threshold=0.15)
    assert values(weighted)["A"] == pytest.approx(values(expected)["A"])


def test_findings_count_patients():
    table = ward_scores(2, 3000, blind_share=0.7, hours=16)
    found = audit(table, threshold=0.15, window=12, snooze=6, min_cell=11)
    (finding,) = (finding for finding in found.private.findings.found if finding.kind == "sensitivity")
    expected = pandas_alerts(table.to_pandas(), "ward", 0.15, 12, 6)["B"]["patient_sensitivity"]
    assert (finding.group.label, finding.metric) == ("B", "patient_sensitivity")
    assert finding.value.value == pytest.approx(expected)
    shown = found.shareable.findings.of(finding.group, finding.metric)
    assert shown.value.value == alert_cells(found.shareable)["B"].values["patient_sensitivity"]


def test_many_rows_of_few_patients_are_withheld_and_the_rest_rounded():
    table = ward_scores(3, 2000, hours=16)
    few = table.drop_nulls("onset")["patient"].unique().sort().head(6)
    table = table.with_columns(ward=pl.when(pl.col("patient").is_in(few.implode())).then(pl.lit("D")).otherwise("ward"))
    found = audit(table, threshold=0.15, window=12, snooze=6, min_cell=11)
    exact, shown = alert_cells(found.private), alert_cells(found.shareable)
    assert exact["D"].events == 6
    assert (shown["D"].events, set(shown["D"].values.values()), dict(shown["D"].intervals)) == (None, {None}, {})
    caught = shown["all"].events * shown["all"].values["patient_sensitivity"]
    assert (shown["all"].events % 5, round(caught, 6) % 5) == (0, 0)
    assert shown["all"].values == pytest.approx(exact["all"].values, rel=0.12)
    assert shown["all"].values["lead_time_hours"] % 1 == 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"patient": None}, "needs `--score` and `--patient`"),
        ({}, {"window": 0}, "`--window`: Input should be greater than 0"),
        ({}, {"window": 0.1}, "no score has an event in the 0.1 hours"),
        ({"hour": pl.when(pl.col("hour") > 0).then("hour")}, {}, "'hour' is empty in 7 of"),
        ({"hour": pl.col("hour") // 6}, {}, "have the same 'hour'"),
        ({"hour": pl.col("hour") * 1e9}, {}, "over 100 years"),
        ({"hour": pl.format("day {}", "hour")}, {}, "neither hours nor a time"),
        ({"onset": pl.when(pl.col("hour") == 2).then("onset")}, {}, "differs between a patient's rows"),
        ({"onset": pl.lit(None, pl.Float64)}, {}, "no patient has the event"),
        ({"onset": pl.lit(-1)}, {}, "No score comes before its event"),
        ({"onset": pl.lit("2150-03-01 14:00")}, {}, "'hour' holds hours, and 'onset' times"),
    ],
)
def test_bad_times_get_one_message(change, options, message):
    with pytest.raises(InputError, match=message):
        audit(by_hand().with_columns(**change), **options)
