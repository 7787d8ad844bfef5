"""A model folder names nothing that fewer than `min_cell` training patients have."""

import json

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from scipy.special import logit

from equiprog import export, load_model, run_study
from equiprog.config.study import Study
from equiprog.data.series import Channel
from equiprog.errors import InputError
from equiprog.exported.new_rows import Layout
from equiprog.exported.rare_levels import reading_settings
from equiprog.models.lightgbm import Trees
from equiprog.store.directory import DirectoryStore
from tests.helpers.releases import first_release

# Every rare label starts so, and nothing else does.
RARE = "zq"
STUDY = {
    "outcome": "died",
    "patient": "id",
    "drop_rows": {"ward": ["zq dropped"]},
    "groups": {
        "race": {"column": "race", "rename": {"afro": "black", "zq old": "black", "zq other": "zq new"}},
        "faith": {"column": "faith", "rename": {"zq sect": "a", "c": "b"}},
    },
    "exclude": ["faith"],
    "targets": ["race=black", "faith=a", "race=zq tribe"],
    "methods": ["dp", "crossfit", "crossfit-equal-recall", "group-threshold"],
    "units": [3],
    "protocol": {"folds": 3},
    "model": {"epochs": 2, "hidden": [4], "learning_rate": 0.02},
    "explain": False,
}
QUICK = {"targets": [], "methods": [], "explain": False, "protocol": {"folds": 3}, "model": "logistic"}


def stays(seed, patients=500):
    """Three of each patient, so that a rare level has more rows than `min_cell`."""
    random = np.random.default_rng(seed)

    def labels(common, rare):
        few = np.repeat(rare, random.integers(6, 11, len(rare)))
        return random.permutation(np.append(few, random.choice(common, patients - len(few)))).repeat(3)

    pulse = random.normal(size=3 * patients)
    return pl.DataFrame(
        {
            "id": np.arange(patients).repeat(3),
            "pulse": pulse,
            "dx": labels(["sepsis", "stroke"], [f"zq dx {letter}" for letter in "abcdef"]),
            "ward": labels(["east", "west"], ["zq dropped", "zq ward"]),
            "race": labels(["white", "black", "afro"], ["zq tribe", "zq old", "zq other"]),
            "faith": labels(["a", "b", "c"], ["zq sect", "zq creed"]),
            "died": pulse + random.logistic(size=3 * patients) > 1,
        }
    )


def naming_rare(folder):
    """The files that do. The start of a label could occur in weights by chance, but not with its space."""
    return [path.name for path in folder.iterdir() if f"{RARE} ".encode() in path.read_bytes().lower()]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_study(STUDY, tmp_path_factory.mktemp("results"), stays(0)).folder


@pytest.mark.parametrize("method", ["original", *STUDY["methods"]])
def test_no_byte_of_any_methods_folder_names_a_rare_level(results, tmp_path, method):
    targets = STUDY["targets"][:2] if method in ("dp", "group-threshold") else []
    layout = export(results, tmp_path, method, targets).manifest.layout
    assert naming_rare(tmp_path) == []
    assert layout.levels == {"dx": ["sepsis", "stroke"], "race": ["afro", "black", "white"], "ward": ["east", "west"]}
    if method != "original":
        renames = {name: grouping.rename for name, (grouping, _) in layout.attributes.items()}
        assert renames == {"race": {"afro": "black"}, "faith": {"c": "b"}}


@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.parametrize("changes", [{}, {"preset": "bcs", "data": {"path": "a.csv", "format": "table"}}])
def test_nor_with_other_patients_or_under_a_preset(tmp_path, seed, changes):
    study = STUDY | QUICK | {"methods": ["group-threshold"], "targets": ["race=black"]} | changes
    study |= {"protocol": "holdout"} if seed % 2 else {}
    export(
        run_study(study, tmp_path / "results", stays(seed)).folder, tmp_path / "model", "group-threshold", "race=black"
    )
    assert naming_rare(tmp_path / "model") == []


def test_min_cell_zero_names_them(tmp_path):
    results = run_study(STUDY | QUICK | {"min_cell": 0}, tmp_path / "results", stays(0))
    assert "zq dx a" in export(results.folder, tmp_path / "model").manifest.layout.levels["dx"]
    assert sorted(naming_rare(tmp_path / "model")) == ["MODEL_CARD.md", "model.json"]


def test_rare_and_new_levels_get_the_pools_risk_and_one_note(results, tmp_path):
    export(results, tmp_path, "original")
    row = stays(0).filter(race="white", ward="east")[:1].drop("dx")
    rows = row.join(pl.DataFrame({"dx": ["zq dx a", "zq dx b", "never seen", "sepsis", "stroke"]}), how="cross")
    model = load_model(tmp_path)
    with pytest.warns(UserWarning, match="training lacked") as notes:
        risks = model.predict(rows)["risk"]
    assert risks[:3].n_unique() == 1
    assert risks.n_unique() == 3
    assert model.encoder.pooled.tolist() == [True, True, False]
    assert [str(note.message) for note in notes] == [
        "Rows with a category of 'dx' that training lacked: 3. A label of under 11 training patients counts as new."
    ]


@pytest.mark.parametrize("method", ["dp", "group-threshold"])
def test_a_rare_target_is_refused(results, tmp_path, method):
    with pytest.raises(InputError, match=r"name that group, which has fewer than 11 training patients"):
        export(results, tmp_path / "model", method, "race=zq tribe")
    assert not (tmp_path / "model").exists()


def test_the_private_results_keep_the_small_groups(results):
    assert "zq tribe" in pl.read_csv(results / "private/metrics.csv")["group"]


def test_no_shareable_file_names_a_rare_level_of_a_feature(results):
    shared = b"".join(path.read_bytes() for path in results.iterdir() if path.is_file())
    assert b"pulse" in shared
    assert not any(level in shared for level in (b"zq dx", b"zq ward", b"zq dropped"))


def test_trees_lose_their_ranges_and_counts_but_no_score(tmp_path):
    results = run_study(STUDY | QUICK | {"model": {"kind": "lightgbm", "trees": 20}}, tmp_path / "results", stays(0))
    model = export(results.folder, tmp_path / "model")
    text = load_model(tmp_path / "model").fitted.routes[0][1].predictor.text
    assert "leaf_value=" in text
    assert not any(word in text for word in ("_count=", "leaf_weight=", "internal_", "split_gain=", "feature_infos=["))
    store = DirectoryStore(results.folder / "private/store")
    stored = (safetensors.numpy.load(store.get(key)) for key in store.keys("data") if "/models/" in key)
    trees = Trees.from_arrays(next(stored))
    assert "leaf_count=" in trees.text
    columns = np.random.default_rng(0).normal(size=(500, trees.booster.num_feature()))
    assert trees.for_export().booster.predict(columns).tolist() == trees.booster.predict(columns).tolist()
    # No point of the calibration is a patient's score.
    steps = logit(model.fitted.routes[0][1].decision.calibrator.scores) * 100
    assert steps == pytest.approx(steps.round(), abs=1e-6)


def test_rare_variables_and_levels_of_series_are_not_named(tmp_path):
    random, patient = np.random.default_rng(0), np.arange(200)
    mood = np.where(patient < 8, "zq manic", random.choice(["calm", "upset"], 200))
    values = {"mood": mood, "zq assay": np.where(patient < 8, "4", ""), "note": [f"zq n{n % 40}" for n in patient]}
    events = pl.concat(
        pl.DataFrame({"patient": patient, "time": hour, "variable": name, "value": value})
        for name, value in values.items()
        for hour in range(4)
    )
    events.filter(pl.col("value") != "").write_csv(tmp_path / "events.csv")
    pl.DataFrame({"patient": patient, "sex": "F", "los": 9, "died": random.random(200) < 0.3}).write_csv(
        tmp_path / "stays.csv"
    )
    data = {"format": "events", "path": tmp_path / "events.csv", "stays": tmp_path / "stays.csv", "end": "los"}
    study = QUICK | {"data": data | {"hours": 4, "variables": list(values)}, "outcome": "died", "groups": ["sex"]}
    model = export(run_study(study, tmp_path / "results").folder, tmp_path / "model")
    assert naming_rare(tmp_path / "model") == []
    assert [channel.levels for channel in model.manifest.layout.channels] == [("calm", "upset"), ("(rare)",)]
    table, notes = load_model(tmp_path / "model").predict_file(data["path"], {"stays": data["stays"]})
    assert table["risk"][:8].n_unique() == 1
    assert notes[0].startswith("Hours with a category of 'mood' that training lacked: 32. A label of under 11")


def test_mimics_rename_keeps_only_what_leads_to_a_common_level():
    data = {"format": "mimic3-benchmark", "path": "task", "task": "decompensation"}
    study = Study(data=data | {"rename": {"To Pain": "pain", "To Speech": "zq speech"}})
    layout = Layout(numbers=[], levels={}, attributes={}, channels=(Channel("eyes", ("pain",)),))
    assert reading_settings(study.cohort_settings(), layout).data.rename == {"To Pain": "pain"}


@first_release
def test_a_folder_of_an_earlier_release_is_pooled_when_it_is_exported(stored_release):
    job = stored_release / "results/private/job.json"
    stored, counts = json.loads(job.read_text()), pl.read_csv(stored_release / "cohort.csv")["group"].value_counts()
    (rare, few), (middling, _), (common, _) = counts.sort("count").rows()
    assert few == 16  # of whom a third only validate
    # As if the study had grouped by that column, whose labels 0.1.0 kept only as a feature's.
    stored["study"]["groups"]["sex"] = {"column": "group", "rename": {rare: "female", common: "male"}}
    job.write_text(json.dumps(stored))
    layout = export(stored_release / "results", stored_release / "model", "dp", "sex=female").manifest.layout
    assert layout.levels["group"] == [middling, common]
    assert layout.attributes["sex"][0].rename == {common: "male"}
    assert f'"{rare}"' not in (stored_release / "model/model.json").read_text()


def test_no_eicu_diagnosis_of_a_few_patients_is_in_the_model(real_data, tmp_path):
    path = real_data / "eicu_demo/patient.csv.gz"
    study = QUICK | {"data": path, "patient": "uniquepid", "groups": ["ethnicity"], "methods": ["crossfit"]}
    study |= {"outcome": {"column": "hospitaldischargestatus", "positive": "Expired"}}
    study |= {"features": ["apacheadmissiondx", "ethnicity", "age", "unittype"]}
    model = export(run_study(study, tmp_path / "results").folder, tmp_path / "model", "crossfit")
    table = pl.read_csv(path, infer_schema=False).filter(pl.col("hospitaldischargestatus").str.len_chars() > 0)
    counts = dict(table.group_by("apacheadmissiondx").agg(pl.col("uniquepid").n_unique()).drop_nulls().rows())
    assert sum(count == 1 for count in counts.values()) > 70
    named = [level for level in model.manifest.layout.levels["apacheadmissiondx"] if level != "(missing)"]
    assert len(named) > 20
    assert min(counts[level] for level in named) >= 11
    content = b"".join(file.read_bytes() for file in (tmp_path / "model").iterdir())
    rare = [level for level, count in counts.items() if count < 11 and not any(level in name for name in named)]
    assert not [level for level in (*rare, "Native American") if level.encode() in content]
