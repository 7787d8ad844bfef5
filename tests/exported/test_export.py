import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import equiprog
import equiprog_services
from equiprog.cli.main import main
from equiprog.demo import simulate_cohort
from equiprog.errors import InputError
from equiprog.exported.export import export
from equiprog.store import records

DIFFERENT, MEN = "group=different", "sex=male"
STUDY = {
    "outcome": "died",
    "patient": "id",
    "drop_rows": {"id": ["p7"]},
    "categorical": ["dose"],
    "groups": {
        "group": {"column": "group", "rename": {"alike": "majority"}},
        "sex": "sex",
        "age": {"column": "age", "bands": [50]},
    },
    "targets": [MEN, DIFFERENT],
    "methods": ["dp", "crossfit", "crossfit-equal-recall", "group-threshold", "smote"],
    "units": [3, 4],
    "protocol": {"folds": 3},
    "model": {"epochs": 2, "hidden": [4], "learning_rate": 0.01},
    "explain": False,
}


def patients(rows, seed):
    random = np.random.default_rng(seed)
    return simulate_cohort(rows, seed).with_columns(
        id=pl.Series([f"p{number}" for number in range(rows)]),
        age=random.integers(20, 90, rows),
        dose=random.choice(["1.0", "1.5", "2"], rows),
        code=random.choice(["250", "401", "V57"], rows),
    )


NEW = patients(400, seed=1)


def exporter(folder, **changes):
    results = equiprog_services.run_study(STUDY | changes, folder / "results", patients(2500, seed=0))
    made = {}

    def exported(method, *targets):
        if (method, targets) not in made:
            out = folder / f"model {len(made)}"
            made[method, targets] = export(results.folder, out, method, targets), out
        return made[method, targets]

    exported.results = results
    return exported


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return exporter(tmp_path_factory.mktemp("study"))


def test_a_new_process_gives_exactly_the_risks_from_before_saving(exported, tmp_path):
    NEW.drop("died").write_csv(tmp_path / "new.csv")
    cases = [("original",), ("dp", DIFFERENT), ("crossfit-equal-recall",), ("group-threshold", MEN), ("smote",)]
    commands = [
        ["predict", str(exported(*case)[1]), str(tmp_path / "new.csv"), "--out", str(tmp_path / f"{case[0]}.csv")]
        for case in cases
    ]
    code = f"from equiprog.cli.main import main; raise SystemExit(sum(map(main, {commands})))"
    subprocess.run([sys.executable, "-c", code], check=True)
    for case in cases:
        written = pl.read_csv(tmp_path / f"{case[0]}.csv")
        assert_frame_equal(written, exported(*case)[0].predict(NEW), check_exact=True)
        assert roc_auc_score(NEW["died"], written["risk"]) > 0.7
        assert 0.001 <= written["risk"].min() < written["risk"].max() <= 0.999


@pytest.mark.parametrize("case", [("dp", DIFFERENT), ("crossfit",)])
def test_a_row_alone_gets_what_it_gets_among_others(exported, case):
    model = exported(*case)[0]
    together = model.predict(NEW).drop("row")
    for condition in {"dose": "1.0", "code": "250"}, {"group": "alike"}, {"group": "different"}:
        row = NEW.with_row_index().filter(**condition)[:1]
        assert_frame_equal(model.predict(row).drop("row"), together[row["index"]], check_exact=True)
        respelt = row.with_columns(pl.col("group", "sex").str.to_uppercase() + " ")
        assert_frame_equal(model.predict(respelt.rename(str.upper)), model.predict(row), check_exact=True)


def test_each_row_gets_its_first_targets_model_at_the_folds_median_units(exported):
    chosen = pl.read_csv(exported.results.folder / "selection.csv").filter(method="dp")
    names = {
        target: f"dp for {target} at {int(chosen.filter(target=target)['units'].median())} units"
        for target in (MEN, DIFFERENT)
    }
    expected = np.select([NEW["sex"] == "male", NEW["group"] == "different"], list(names.values()), "original")
    assert exported("dp", DIFFERENT, MEN)[0].predict(NEW)["model"].to_list() == expected.tolist()


def test_by_default_only_helped_targets_are_corrected(exported, tmp_path, capsys):
    assert "helps" not in exported.results.verdicts.filter(method="dp")["verdict"]
    assert main(["export", str(exported.results.folder), "--method", "dp", "--out", str(tmp_path)]) == 0
    assert "dp helped no target" in capsys.readouterr().out
    assert_frame_equal(equiprog.load_model(tmp_path).predict(NEW), exported("original")[0].predict(NEW))
    study = {"outcome": "died", "groups": ["group"], "targets": ["group=alike", DIFFERENT], "methods": "dp"}
    study |= {"units": [20], "model": "logistic", "exclude": "group", "explain": False}
    table = simulate_cohort(16_000)
    results = equiprog_services.run_study(study | {"data": table.to_pandas()}, tmp_path / "results")
    routes = export(results.folder, tmp_path, "dp").manifest.routes
    assert [route.name for route in routes] == [f"dp for {DIFFERENT} at 20 units", "original"]


def test_the_cards_figures_are_those_of_the_combination_exported(tmp_path):
    exported = exporter(tmp_path, methods=["dp"], min_cell=0, name="A | <b>")
    table, tested = patients(2500, seed=0), exported.results.predictions.filter(outcome=1)
    different = pl.col("row").is_in((table["group"] == "different").arg_true().implode())
    events = tested.filter(((pl.col("target") == DIFFERENT) & different) | (pl.col("target").is_null() & ~different))
    assert abs(events["flagged"].mean() - tested.filter(target="(routed)")["flagged"].mean()) > 0.01
    card = (exported("dp", DIFFERENT)[1] / "MODEL_CARD.md").read_text()
    assert f"| Everyone | 2,499 | {events.height} | {events['flagged'].mean():.2f} (" in card
    assert r"A \| \<b\>" in card


def test_the_folder_holds_no_small_count_and_no_id(exported):
    folder = exported("crossfit")[1]
    assert sorted(path.name for path in folder.iterdir()) == ["MODEL_CARD.md", "model.json", "weights.safetensors"]
    card = (folder / "MODEL_CARD.md").read_text()
    assert "Rows left out: withheld" in card
    assert "p7" not in card + (folder / "model.json").read_text()
    private = exported.results.metrics.filter(method="crossfit", group="different", metric="recall_c1")
    assert 0 < min(private["value"][0], 1 - private["value"][0]) * private["events"][0] < 11
    assert (
        "at least" in next(line for line in card.splitlines() if line.startswith("| group: different |")).split("|")[4]
    )


def test_new_categories_are_counted_and_read_as_none_of_the_known(exported):
    model = exported("crossfit")[0]
    with pytest.warns(UserWarning, match="'code' that training lacked: 400"):
        one, other = (
            model.predict(NEW.with_columns(code=pl.lit(code)), allow_outside=True) for code in ("E909", "V58")
        )
    assert_frame_equal(one, other)
    assert not one.equals(model.predict(NEW))


def test_a_pandas_frame_gets_one_back_with_its_index(exported):
    model, frame = exported("original")[0], NEW.to_pandas().set_index("id")
    frame["code"] = [int(code) if code.isdigit() else code for code in frame["code"]]
    predicted = model.predict(frame)
    assert list(predicted.index) == NEW["id"].to_list()
    assert list(predicted["risk"]) == model.predict(NEW)["risk"].to_list()


@pytest.mark.parametrize(
    ("rows", "message"),
    [(NEW.drop("age", "code"), "reads 'age', 'code'"), (NEW.with_columns(age=pl.lit("old")), "should hold numbers")],
)
def test_rows_that_the_model_cannot_read_are_refused(exported, rows, message):
    with pytest.raises(InputError, match=message):
        exported("original")[0].predict(rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "crosfit"], "Did you mean 'crossfit'"),
        (["--method", "dp", "--target", "sex=female"], "never tested"),
        (["--method", "crossfit", "--target", MEN], "Leave `--target` out"),
    ],
)
def test_a_mistaken_export_is_refused(exported, tmp_path, capsys, arguments, message):
    assert main(["export", str(exported.results.folder), *arguments, "--out", str(tmp_path / "model")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "model").exists()


def test_nothing_of_the_users_is_replaced_and_no_damaged_model_loads(exported, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        export(exported.results.folder, tmp_path, "original")
    with pytest.raises(InputError, match="not a results folder"):
        export(tmp_path, tmp_path / "model", "original")
    folder, data = exported("original")[1], tmp_path / "new.csv"
    NEW.write_csv(data)
    assert main(["predict", str(folder), str(data), "--out", str(data)]) == 2
    manifest, weights = json.loads((folder / "model.json").read_text()), (folder / "weights.safetensors").read_bytes()
    del manifest["crc32"]
    for change, end, message in ({"format_version": 3}, None, "format version"), ({}, -1, "is damaged, or of another"):
        (tmp_path / "model.json").write_text(records.dump(manifest | change).decode())
        (tmp_path / "weights.safetensors").write_bytes(weights[:end])
        with pytest.raises(InputError, match=message):
            equiprog.load_model(tmp_path)


def test_a_blind_attribute_is_audited_and_changes_no_prediction(tmp_path, exported):
    groups = STUDY["groups"] | {"again": "group"}
    blind = exporter(tmp_path, groups=groups, group_blind=["group"], methods=STUDY["methods"][:4])
    swapped = NEW.with_columns(pl.col("group").replace({"different": "majority", "majority": "different"}))
    for case in ("original",), ("dp", MEN, DIFFERENT), ("crossfit",), ("crossfit-equal-recall",):
        model = blind(*case)[0]
        for changed in swapped, NEW.drop("group"):
            assert_frame_equal(model.predict(changed), model.predict(NEW), check_exact=True)
        assert not exported(*case)[0].predict(swapped).equals(exported(*case)[0].predict(NEW))
    with pytest.raises(InputError, match="group_blind"):
        blind("group-threshold", DIFFERENT)
    assert DIFFERENT in blind.results.verdicts.filter(method="dp")["target"]
    # As deployed, the blind target's model serves everyone who is in no other target.
    women = pl.col("row").is_in((patients(2500, seed=0)["sex"] == "female").arg_true().implode())
    tested = blind.results.predictions.filter(women, method="dp")
    assert tested.filter(target="(routed)")["risk"].equals(tested.filter(target=DIFFERENT)["risk"])
    with pytest.raises(InputError, match="Did you mean 'group'"):
        exporter(tmp_path, group_blind="grup")


def test_a_target_whose_median_is_one_unit_has_the_originals_figures(tmp_path):
    targets = [MEN, "sex=female", "age=<50", "age=50+"]
    exported = exporter(tmp_path, methods=["dp"], units=[1, 2], targets=targets, min_cell=0)
    chosen = pl.read_csv(exported.results.folder / "selection.csv").filter(method="dp")
    units = {target: sorted(chosen.filter(target=target)["units"]) for target in targets}
    kept = next(target for target in targets if units[target] == [1, 1, 2])

    def card(*case):
        lines = (exported(*case)[1] / "MODEL_CARD.md").read_text().replace("\\", "").splitlines()
        return [line for line in lines if line.startswith(f"| {kept.replace('=', ': ')} |")]

    assert units[MEN] == [1, 2, 2]
    for case in (kept,), (MEN, kept):
        route, figures, verdict = card("dp", *case)
        assert "| original |" in route
        assert verdict.endswith("| no |")
        # An age band holds men too, who keep their own model.
        assert (figures in card("original")) == (case == (kept,) or kept == "sex=female")
