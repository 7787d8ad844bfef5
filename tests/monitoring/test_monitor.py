"""`monitor`, on simulated hospitals with changes planted in them."""

import json
import re
import shutil
from datetime import date

import polars as pl
import pytest

import equiprog
from equiprog.cli.main import main
from equiprog.errors import InputError
from equiprog.monitoring.control_plot import ControlPanel, Trace, control_rows
from equiprog.report.drawing import Chart
from tests.helpers.simulated_monitoring import as_known_on, audited, changed, monitored, month, patients, with_odds

W1 = pl.col("ward") == "w1"


@pytest.fixture(scope="module")
def baseline():
    return audited(patients(0, 12_000))


@pytest.fixture(scope="module")
def steady():
    return patients(1, 8000, months=8)


def named(found, *columns):
    return found.alarms.select("group", "kind", *columns).rows()


def test_a_score_that_was_miscalibrated_all_along_raises_no_alarm(baseline, steady):
    assert steady["died"].sum() < 0.8 * steady["risk"].sum()
    found = monitored(baseline, steady)
    assert (found.alarms.height, found.new_alarm) == (0, False)
    assert found.summary[1] == "No alarm up to 2025-08."


def test_an_alarm_names_the_group_the_kind_and_the_period_and_its_counts_are_the_datas(baseline, steady):
    table = with_odds(steady, 4, W1 & month(5))
    (alarm,) = monitored(baseline, table).alarms.filter(pl.col("group") != "all").to_dicts()
    assert [alarm[key] for key in ("group", "kind", "direction", "period")] == [
        "ward=w1",
        "calibration",
        "up",
        "2025-05",
    ]
    rows = table.filter(W1, pl.col("date").dt.strftime("%Y-%m").is_between(pl.lit(alarm["since"]), pl.lit("2025-05")))
    assert (alarm["rows"], alarm["observed"]) == (rows.height, rows["died"].sum())
    assert alarm["expected"] == pytest.approx((1 / (1 + (-rows["truth"]).exp())).sum(), rel=0.2)


def test_sicker_patients_move_the_flags_but_raise_no_alarm_about_outcomes(baseline):
    table = patients(2, 16_000, months=4).filter(~month(3) | (pl.col("risk") > 0.15))
    kinds = set(monitored(baseline, table).alarms["kind"])
    assert {"flag-rate", "score"} <= kinds
    assert "calibration" not in kinds


@pytest.mark.parametrize(
    ("column", "change", "alarm"),
    [
        ("creatinine", lambda cell: cell * 88.4, ("all", "input", "creatinine")),
        ("heart_rate", lambda cell: None, ("all", "missing", "heart_rate")),
        ("admission", lambda cell: cell.replace("urgent", "emergency"), ("all", "input", "admission")),
        ("risk", lambda cell: pl.when(pl.col("luck") > 0).then(cell), ("all", "missing", "risk")),
        ("ward", lambda cell: cell.replace("w3", "three"), ("ward=w3", "share", None)),
    ],
)
def test_a_change_in_the_data_is_found_in_its_first_period_without_outcomes(baseline, steady, column, change, alarm):
    found = monitored(baseline, changed(steady, column, change, month(6)).drop("died"))
    assert (*alarm, "2025-06") in named(found, "input", "period")
    assert set(found.alarms["period"]) == {"2025-06"}
    assert found.alarms.height <= 1 + (column == "ward")


def test_a_change_that_ends_and_comes_again_raises_two_alarms(baseline, steady):
    table = changed(steady, "lactate", lambda _: None, (month(2) & ~month(4)) | month(8))
    assert named(monitored(baseline, table), "period", "ongoing") == [
        ("all", "missing", "2025-02", False),
        ("all", "missing", "2025-08", True),
    ]


def test_deaths_that_are_known_before_survivals_raise_no_alarm(baseline, steady):
    table = as_known_on(steady, date(2025, 8, 20))
    assert table.filter(month(6))["died"].mean() == 1
    found = monitored(baseline, table)
    assert found.alarms.is_empty()
    assert found.record["last_period_judged"] == "2025-04"
    assert found.periods.filter(group="all")["events"].null_count() == 4


def test_nor_do_they_where_no_period_has_its_survivals_yet(baseline, steady):
    found = monitored(baseline, steady.with_columns(pl.col("died").replace(0, None)), wait=0)
    assert (found.alarms.height, found.record["last_period_judged"]) == (0, None)


def test_a_ward_that_reports_its_survivors_late_waits_while_the_others_are_judged(baseline, steady):
    late = (pl.col("ward") == "w9") & month(5) & (pl.col("died") == 0) & (pl.col("luck") > 0)
    found = monitored(baseline, changed(steady, "died", lambda _: None, late))
    assert found.alarms.is_empty()
    last = found.periods.filter(period="2025-07")
    assert last.filter(~pl.col("judged"))["group"].to_list() == ["all", "ward=w9"]


def test_outcomes_that_are_lost_for_good_hold_nothing_up_and_are_no_survivals(baseline, steady):
    table = changed(with_odds(steady, 3, month(6)), "died", lambda _: None, pl.int_range(pl.len()) % 8 == 0)
    found = monitored(baseline, table)
    assert ("all", "calibration", "2025-06") in named(found, "period")
    assert found.periods.filter(group="all")["rows_judged"].sum() == table["died"].count()


def test_with_wait_the_zeros_of_recent_rows_are_not_believed(baseline, steady):
    table = as_known_on(steady, date(2025, 8, 31)).with_columns(pl.col("died").fill_null(0))
    assert set(monitored(baseline, table).alarms["direction"]) == {"down"}
    assert monitored(baseline, table, wait=90).alarms.is_empty()


def test_a_word_for_pending_is_refused_until_it_is_named(baseline, steady):
    table = changed(steady.cast({"died": pl.String}), "died", lambda _: pl.lit("in hospital"), month(8))
    with pytest.raises(InputError, match=r"lacked \('in hospital'\).*`--pending`"):
        monitored(baseline, table)
    assert monitored(baseline, table, pending="in hospital").record["last_period_judged"] == "2025-07"


def test_follow_up_that_ends_early_is_weighted_and_recent_rows_wait():
    def followed(table, last_day):
        """Deaths come within 60 days, and a third of the patients are lost at some time in 90."""
        position = pl.int_range(pl.len())
        lost = pl.when(position % 3 == 0).then(position * 7 % 89 + 1).otherwise(400)
        seen, end = pl.min_horizontal(lost, (last_day - pl.col("date")).dt.total_days()), position * 13 % 59 + 0.5
        died = (pl.col("died") == 1) & (end <= seen)
        return table.with_columns(days=pl.when(died).then(end).otherwise(seen), status=died.cast(pl.Int8))

    outcome = {"time": "days", "event": "status", "horizon": 60}
    baseline = audited(followed(patients(0, 12_000), date(2030, 1, 1)), outcome=outcome)
    found = monitored(baseline, followed(patients(1, 16_000, months=8), date(2025, 8, 31)))
    assert (found.alarms.height, found.record["last_period_judged"]) == (0, "2025-06")
    totals = found.periods.filter(group="all").sum()
    assert totals["events"][0] / totals["expected"][0] == pytest.approx(1, abs=0.12)


def test_copies_of_a_patients_row_are_no_further_evidence(baseline):
    def tenfold(table):
        return table.with_row_index("id").join(pl.DataFrame({"hour": range(10)}), how="cross")

    keys = {"patient": "id", "accept": ["repeated-rows", "several-rows"]}
    before, later = patients(0, 3000), with_odds(patients(1, 1500, months=6), 2, month(3))
    once, copied = monitored(audited(before), later), monitored(audited(tenfold(before), **keys), tenfold(later))
    values = [found.control_charts.filter(kind="calibration")["share_of_limit"] for found in (once, copied)]
    assert values[1].to_list() == pytest.approx(values[0].to_list(), abs=0.25)
    assert values[0].max() > 1


def test_points_that_fall_with_risk_are_monitored_too(steady):
    def points(table):
        return table.with_columns(points=(100 - 10 * (pl.col("risk") / (1 - pl.col("risk"))).log()).round())

    score = {"column": "points", "points": True, "lower_is_riskier": True}
    baseline = audited(points(patients(0, 12_000)), score=score, threshold={"score": 110})
    found = monitored(baseline, points(with_odds(steady, 3, month(7))))
    assert set(found.alarms["kind"]) == {"calibration"}
    assert found.alarms["period"].min() == "2025-07"
    assert found.periods.filter(group="all")["flagged"].sum() == (points(steady)["points"] <= 110).sum()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """An audit, and two monthly runs. In the second, the first alarm's rows have been corrected."""
    folder = tmp_path_factory.mktemp("monitoring")
    patients(0, 6000).write_csv(folder / "before.csv")
    audit = "--outcome died --score risk --group ward --threshold 0.2 --search creatinine lactate"
    assert main(["audit", str(folder / "before.csv"), *audit.split(), "--out", str(folder / "audit")]) == 0
    table, records = patients(1, 3000, months=6), []
    first = changed(table, "creatinine", lambda cell: cell * 88.4, month(3)).filter(~month(4))
    for later in first, with_odds(table, 8, W1 & month(5)):
        later.write_csv(folder / "later.csv")
        paths = (str(folder / name) for name in ("audit", "later.csv"))
        assert main(["monitor", *paths, "--date", "date", "--out", str(folder / "out")]) == 0
        records.append(json.loads((folder / "out" / "run.json").read_text()))
    return folder, records


def test_a_rerun_keeps_earlier_alarms_and_says_whether_one_is_new(folders, tmp_path):
    folder, records = folders
    assert [(record["new_alarm"], record["last_period"]) for record in records] == [
        (True, "2025-03"),
        (True, "2025-06"),
    ]
    alarms = pl.read_csv(folder / "out" / "alarms.csv")
    assert alarms.columns[:3] == ["group", "kind", "period"]
    assert alarms.select("group", "kind", "period", "new").rows()[0] == ("all", "input", "2025-03", False)
    assert alarms.filter(group="ward=w1").select("kind", "new").rows() == [("calibration", True)]
    out = shutil.copytree(folder / "out", tmp_path / "out")
    again = equiprog.monitor(folder / "audit", folder / "later.csv", "date", out)
    assert (again.new_alarm, again.alarms.height) == (False, alarms.height)
    assert json.loads((out / "run.json").read_text())["new_alarm"] is False
    assert len(again.summary) <= 11
    assert len(repr(again)) < 1500
    assert "control-charts" in again.figures


def test_shareable_counts_are_rounded_or_withheld_and_private_ones_exact(folders):
    out = folders[0] / "out"
    shared, exact = (pl.read_csv(path / "periods.csv") for path in (out, out / "private"))
    table = pl.read_csv(folders[0] / "later.csv")
    assert exact.filter(group="ward=w9")["events"].sum() == table.filter(ward="w9")["died"].sum()
    both = shared.join(exact, on=["group", "period"], suffix="_exact")
    for column in "rows", "flagged", "rows_judged", "events":
        assert (both[column].drop_nulls() % 5 == 0).all()
        assert both.filter(pl.col(f"{column}_exact") <= 11)[column].is_null().all()
    assert (pl.read_csv(out / "charts.csv")["share_of_limit"] % 0.25 == 0).all()
    assert {path.name for path in out.glob("figures/*")} == {path.name for path in out.glob("private/figures/*")}
    assert not re.search(r"<script|https?://(?!www\.w3\.org)", (out / "report.html").read_text())


def test_an_alarm_of_a_few_deaths_does_not_name_their_group(baseline):
    table = patients(3, 3000, months=3)
    few = table.filter(month(3), ward="w9").sort("risk").head(11).with_columns(died=pl.lit(1, pl.Int8))
    found = monitored(baseline, pl.concat([table.filter(pl.col("ward") != "w9"), few]))
    assert ("ward=w9", "calibration", 11) in named(found, "observed")
    shared = pl.read_csv(found.files()["alarms.csv"]).filter(kind="calibration")
    assert shared.select("group", "observed").rows() == [("(withheld)", None)]


def test_many_rows_of_a_few_patients_are_withheld_like_few_rows():
    baseline = audited(patients(0, 6000).with_row_index("id"), patient="id")
    table = patients(1, 3000, months=3).with_row_index("id")
    deaths = (pl.col("ward") == "w9") & (pl.col("died") == 1)
    returning = table.filter(deaths).head(3).drop("date").join(table.select("date").gather_every(50), how="cross")
    found = monitored(baseline, pl.concat([table.filter(~deaths), returning], how="diagonal"))
    assert found.periods.filter(group="ward=w9")["events"].min() > 50
    periods, charts = (pl.read_csv(found.files()[name]) for name in ("periods.csv", "charts.csv"))
    assert periods.filter(group="ward=w9")["events"].to_list() == [None] * 3
    assert {"ward=w0", "ward=w9"} & set(charts.filter(kind="calibration")["group"]) == {"ward=w0"}


def test_each_groups_control_chart_lies_in_the_row_that_names_it():
    panels = [
        ControlPanel(name, (Trace(values, "only"),), ("more", "fewer"))
        for name, values in {"first": (0, 0.5, None), "second": (-0.25, 1.5, 1)}.items()
    ]
    [axes] = Chart("rows", "", control_rows, (["Jan", "Feb", "Mar"], "month", panels)).figure().axes
    first, second = (text.get_position()[1] for text in axes.texts if text.get_text() in ("first", "second"))
    assert (axes.lines[0].get_ydata() - first)[:2] == pytest.approx([0, 0.5])
    assert axes.lines[1].get_ydata() - second == pytest.approx([-0.25, 1.5, 1])
    limits = [ends[0, 1] for ends in axes.collections[-1].get_segments()]
    assert limits == pytest.approx([first + 1, first - 1, second + 1, second - 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("audit later.csv --date dates --out new", "no column 'dates', which `--date` names. Did you mean 'date'"),
        ("audit later.csv --date ward --out new", "holds no date"),
        ("audit later.csv --date date --wait soon --out new", "`--wait`"),
        ("audit later.csv --date date --every week --out out", "alarms of `--every month`"),
        ("audit later.csv --date date --out audit", "not those of `monitor`"),
        ("out later.csv --date date --out new", "not a results folder"),
        ("nowhere later.csv --date date --out new", "neither an audit's results folder nor a model folder"),
    ],
)
def test_bad_input_gets_one_error_and_changes_nothing(folders, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(folders[0])
    before = {
        path: path.stat().st_mtime_ns for path in folders[0].rglob("*") if path.is_file() and path.name != ".lock"
    }
    assert main(["monitor", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert not (folders[0] / "new").exists()


def test_no_other_command_replaces_the_alarms(folders, monkeypatch, capsys):
    monkeypatch.chdir(folders[0])
    assert main(["audit", "before.csv", "--outcome=died", "--score=risk", "--group=ward", "--out=out"]) == 2
    assert "holds the alarms of `monitor`" in capsys.readouterr().err


def test_a_score_column_that_is_absent_is_named(baseline, steady):
    with pytest.raises(InputError, match="no column 'risk', which held the baseline's scores"):
        monitored(baseline, steady.drop("risk"))
    summary = monitored(baseline, steady.drop("age", "died")).summary
    assert summary[1].endswith("but no outcome has been judged.")
    assert "'age'" in summary[-2]


@pytest.mark.parametrize("mistyped", [date(2052, 1, 1), date(2025, 11, 3), date(2015, 3, 1)])
def test_a_date_far_from_the_others_is_refused_since_it_would_pass_for_today(baseline, steady, mistyped):
    dates = pl.when(pl.int_range(pl.len()) == 5).then(mistyped).otherwise("date")
    with pytest.raises(InputError, match="'date' has dates far from all the others"):
        monitored(baseline, steady.with_columns(date=dates))


def test_months_without_patients_and_rows_dated_by_quarter_are_no_mistyped_dates(baseline, steady):
    assert not monitored(baseline, steady.filter(~month(3) | month(6))).new_alarm
    by_quarter = steady.with_columns(pl.col("date").dt.truncate("1q"))
    begun = pl.concat([by_quarter.filter(~month(7)), by_quarter.filter(month(7)).head(10)])
    assert not monitored(baseline, begun, every="quarter").new_alarm
