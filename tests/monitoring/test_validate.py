"""`validate`, and `monitor` on a model folder."""

import json
import re
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import equiprog
from equiprog.cli.main import main
from equiprog.errors import InputError
from tests.helpers import nhanes_cycles
from tests.helpers.releases import first_release
from tests.helpers.simulated_monitoring import SHIFTS, changed, exported, month, patients

KEYS = {
    "outcome": {"column": "state", "positive": ["dead", "hospice"]},
    "groups": {"ward": {"column": "ward", "rename": {"w8": "small", "w9": "small"}}},
    "drop_rows": {"unit": ["research"]},
    "methods": ["group-threshold"],
    "targets": ["ward=w0"],
    "threshold": {"recall": 0.8},
}


def recorded(table):
    """The outcome in words, and some rows that the study leaves out."""
    place = pl.int_range(pl.len())
    state = pl.when(pl.col("died") == 0).then(pl.lit("alive")).when(place % 9 == 0).then(pl.lit("hospice"))
    unit = pl.when(place % 50 == 0).then(pl.lit("research")).otherwise(pl.lit("general"))
    return table.with_columns(state=state.otherwise(pl.lit("dead")), unit=unit)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("validation")
    exported(recorded(patients(0, 8000)), folder, "group-threshold", **KEYS)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return equiprog.load_model(folder / "model")


def test_the_figures_are_those_of_the_models_own_risks_and_flags(model):
    assert len({route.threshold for route in model.manifest.routes}) == 2
    table = recorded(patients(1, 3000)).with_columns(pl.col("state").replace("hospice", "dead"))
    found = equiprog.validate(model, table.to_pandas())
    table = table.with_columns(model.predict(table).select("risk", "flagged")).filter(unit="general")
    for group, wards in ("all", list(set(table["ward"]))), ("w0", ["w0"]), ("small", ["w8", "w9"]):
        rows = table.filter(pl.col("ward").is_in(wards))
        values = dict(found.comparison.filter(group=group)["metric", "value"].rows())
        assert values["recall_c1"] == pytest.approx(rows.filter(died=1)["flagged"].mean(), abs=1e-6)
        assert values["roc"] == pytest.approx(roc_auc_score(rows["died"], rows["risk"]), abs=1e-6)
        assert values["observed_expected"] == pytest.approx(rows["died"].sum() / rows["risk"].sum(), abs=1e-6)


@pytest.mark.parametrize("name", SHIFTS)
def test_it_says_what_has_moved(model, name):
    shift = SHIFTS[name]
    moved = set(equiprog.validate(model, recorded(shift.patients(12, 6000))).moved)
    assert shift.moves <= moved <= shift.moves | shift.may_move


def test_a_lower_auc_that_case_mix_explains_is_no_loss_of_ranking(model):
    found = equiprog.validate(model, recorded(SHIFTS["patients of like age"].patients(3, 12_000)))
    (auc,) = found.comparison.filter(group="all", metric="roc").to_dicts()
    assert auc["change"] < -0.02
    assert auc["change_high"] < 0
    assert "ranking" not in found.moved
    assert "case mix alone would give" in found.report()


def test_a_changed_unit_is_named_and_not_refused(model):
    found = equiprog.validate(model, recorded(patients(4, 2000)).with_columns(pl.col("creatinine") * 88.4))
    assert found.changes.filter(aspect="inputs")["of"].to_list() == ["creatinine"]
    assert "“creatinine”" in repr(found)


def test_an_input_that_follows_the_outcome_closely_is_named_and_not_refused(model):
    table = recorded(patients(1, 2000))
    column = model.manifest.layout.numbers[0]
    assert "inputs" in equiprog.validate(model, table.with_columns(pl.col(column) + 50 * pl.col("died"))).moved


def test_a_code_for_every_column_does_not_erase_true_ages(model):
    table = recorded(patients(1, 2000)).with_columns(pl.col("lactate").fill_null(99), pl.col("age").clip(0, 99))
    with pytest.raises(InputError, match=r"in 'age'.* some lie among.*`--missing lactate=99`\.$"):
        equiprog.validate(model, table.with_columns(heart_rate=80), missing=[99])
    assert "calibration" not in equiprog.validate(model, table, missing={"lactate": [99]}).moved


def test_a_few_patients_are_not_said_to_bear_the_model_out(model):
    assert "too few patients to tell" in equiprog.validate(model, recorded(patients(5, 200))).summary[2]


def test_the_command_sets_each_figure_beside_the_cards(folder, capsys):
    recorded(SHIFTS["the odds rise by half"].patients(6, 3000)).write_csv(folder / "later.csv")
    assert main(["validate", str(folder / "model"), str(folder / "later.csv"), "--out", str(folder / "out")]) == 0
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) <= 15
    assert "Recalibrate the model" in printed
    assert json.loads((folder / "out/run.json").read_text())["moved"] == ["calibration"]
    shared, card = pl.read_csv(folder / "out/validation.csv"), (folder / "model/MODEL_CARD.md").read_text()
    for group in "w0", "w1":
        line = next(line for line in card.splitlines() if line.startswith(f"| ward: {group} | ") and "(" in line)
        stated = np.array(re.findall(r"(\d\.\d\d) \((\d\.\d\d) to (\d\.\d\d)\)", line), float)[:6]
        beside = shared.filter(group=group)["card", "card_low", "card_high"].to_numpy()[:6]
        assert beside == pytest.approx(stated, abs=0.00501)
    audited = pl.read_csv(folder / "out/metrics.csv").join(shared, on=["attribute", "group", "metric"])
    assert audited["value"].to_list() == pytest.approx(audited["value_right"].to_list(), abs=1e-4, nan_ok=True)
    assert {"beside-card.svg", "beside-card.png"} <= {path.name for path in (folder / "out/figures").iterdir()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop("state"), "no column 'state', which holds the model's outcome"),
        (lambda table: table.drop("age"), "The model reads 'age', which this data lacks"),
        (lambda table: table.with_columns(pl.col("state").replace("dead", "died")), r"lacked \('died'\)"),
        (lambda table: table.filter(died=0), "one class"),
    ],
)
def test_bad_input_gets_one_error(model, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        equiprog.validate(model, change(recorded(patients(7, 300))), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_it_does_not_replace_a_studys_results(model, folder):
    with pytest.raises(InputError, match="not those of `validate`"):
        equiprog.validate(model, recorded(patients(7, 300)), folder / "results")


def test_a_model_folder_is_a_baseline_to_monitor_against(folder):
    table = changed(recorded(patients(8, 6000, months=6)), "creatinine", lambda cell: cell * 88.4, month(5))
    alarms = equiprog.monitor(folder / "model", table, "date").alarms
    assert set(alarms["period"]) <= {"2025-05", "2025-06"}
    assert alarms.filter(kind="input").select("input", "period").rows() == [("creatinine", "2025-05")]
    assert ("ward=small", "flag-rate") in alarms.select("group", "kind").rows()
    with pytest.raises(InputError, match="Export that, and give the model folder"):
        equiprog.monitor(folder / "results", table, "date")


def test_alerts_are_counted_with_the_studys_window_and_snooze(tmp_path):
    # Each patient is flagged in all six hours or in none, so the snooze leaves one alert of six.
    table = patients(9, 400).with_row_index("id").join(pl.DataFrame({"hour": range(6)}), how="cross")
    table = table.select("id", "hour", "ward", "risk", death_at=pl.when(pl.col("died") == 1).then(8))
    alerts = {"at": "hour", "event_at": "death_at", "window": 12, "snooze": 6}
    study = {"groups": ["ward"], "patient": "id", "score": "risk", "threshold": {"risk": 0.3}, "alerts": alerts}
    study |= {"methods": ["recalibrate"], "protocol": {"folds": 3}, "search": False}
    with patch("equiprog.pipeline.stages.report.render_files", return_value={}):
        equiprog.run_study(study, tmp_path / "results", data=table)
    equiprog.export(tmp_path / "results", tmp_path / "model", "original")
    audit = equiprog.audit(table, score="risk", group="ward", threshold=0.3, patient="id", **alerts)
    validated = pl.read_csv(equiprog.validate(tmp_path / "model", table).files()["private/alerts.csv"])
    rates = [found.filter(group="all", metric="alerts_per_100_days")["value"][0] for found in (validated, audit.alerts)]
    assert rates[0] == pytest.approx(rates[1], rel=1e-3)


@first_release
def test_a_model_of_an_earlier_release_is_audited_with_nothing_to_compare(stored_release):
    model, data = stored_release / "models/logistic", stored_release / "cohort.csv"
    found = equiprog.validate(model, data)
    assert found.moved is None
    assert found.comparison["card"].is_null().all()
    assert found.comparison.filter(group="all", metric="roc")["value"][0] > 0.5
    assert "Export it again" in found.report()
    with pytest.raises(InputError, match="kept no baseline"):
        equiprog.monitor(model, data, "date")


def test_later_cycles_of_nhanes_agree_with_kaplan_meier(real_data, tmp_path):
    everyone, *groups = nhanes_cycles.observed_expected(tmp_path)
    assert everyone.value == pytest.approx(everyone.reference, rel=0.02)
    assert [group.value for group in groups] == pytest.approx([group.reference for group in groups], rel=0.06)
