"""Exporting the user's own estimator: what its folder holds, and what opening it may run."""

import hashlib
import io
import re
import shlex
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import BaggingClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from equiprog import export, load_model, run_study
from equiprog.cli.main import main
from equiprog.errors import InputError
from equiprog.models.estimator import factories
from equiprog.models.estimator.storage import patient_rows
from equiprog.store import records
from tests.helpers import own_models
from tests.helpers.own_models import RARE_WARD, patients

STUDY = {"outcome": "died", "groups": ["race", "sex"], "targets": ["race=black"], "protocol": {"folds": 3}}
STUDY |= {"methods": [], "units": [3], "explain": False}
NEW = patients(300, seed=1)[4:]


def study_of(folder, model, **changes):
    if isinstance(model, str):
        model = {"kind": "estimator", "factory": f"tests.helpers.own_models:{model}"}
    return run_study(STUDY | {"model": model} | changes, folder / "results", data=patients()).folder


def trust_in(message):
    return shlex.split(re.search(r"`--trust (.*?)`", str(message))[1])


def contents(model):
    """All the folder's bytes, with those of each estimator's archive unpacked."""
    arrays = safetensors.numpy.load_file(model / "weights.safetensors")
    archives = [zipfile.ZipFile(io.BytesIO(array.tobytes())) for name, array in arrays.items() if "skops" in name]
    assert archives
    members = [archive.read(name) for archive in archives for name in archive.namelist()]
    return b"".join([*members, *(file.read_bytes() for file in model.iterdir())])


@pytest.mark.parametrize(
    ("name", "method", "needs"),
    [
        ("pipeline", "crossfit", "sklearn.compose._column_transformer.make_column_selector"),
        ("histogram_boosting", "dp", "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"),
        ("xgboost", "dp-reweight", "xgboost.core.Booster"),
    ],
)
def test_it_opens_once_its_types_are_trusted_and_names_no_rare_label(tmp_path, capsys, name, method, needs):
    results, out = study_of(tmp_path, name, methods=[method], categorical=["ward", "race"]), tmp_path / "model"
    before = export(results, out, method, [] if method == "crossfit" else ["race=black"]).predict(NEW)
    assert np.corrcoef(before["risk"], NEW["age"])[0, 1] > 0.7
    assert b"surgical" in contents(out)
    assert RARE_WARD.encode() not in contents(out)

    with pytest.raises(InputError, match=needs) as refusal:
        load_model(out)
    types = trust_in(refusal.value)
    with pytest.raises(InputError, match=needs):
        load_model(out, [name for name in types if name != needs])
    model = load_model(out, trusted=types)
    pd.testing.assert_frame_equal(model.predict(NEW), before)
    pd.testing.assert_frame_equal(model.predict(NEW[:1]), before[:1])
    with pytest.warns(UserWarning, match="'ward' that training lacked: 1"):
        assert 0 < model.predict(NEW[:1].assign(ward=RARE_WARD))["risk"].item() < 1

    NEW.to_csv(tmp_path / "new.csv", index=False)
    command = ["predict", str(out), str(tmp_path / "new.csv"), "--out", str(tmp_path / "risks.csv")]
    assert main(command) == 2
    assert main([*command, "--trust", *trust_in(capsys.readouterr().err)]) == 0
    assert pd.read_csv(tmp_path / "risks.csv")["risk"].tolist() == pytest.approx(before["risk"].tolist())


def test_the_exported_estimator_reads_new_rows_as_her_own_columns(tmp_path):
    model = export(study_of(tmp_path, "pipeline"), tmp_path / "model")
    ((_, calibrated),) = model.fitted.routes
    scores = calibrated.predictor.estimator.predict_proba(NEW.drop(columns="died"))[:, 1]
    np.testing.assert_array_equal(model.predict(NEW)["risk"], calibrated.decision(scores)[0])


def test_an_untrusted_type_is_named_and_not_imported_whatever_the_manifest_says(tmp_path):
    out = tmp_path / "model"
    export(study_of(tmp_path, "pipeline"), out)
    arrays, swapped = safetensors.numpy.load_file(out / "weights.safetensors"), io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(arrays["predictor 0/skops"].tobytes())) as old,
        zipfile.ZipFile(swapped, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"sklearn.linear_model._logistic", b"wave"))
    weights = safetensors.numpy.save(arrays | {"predictor 0/skops": np.frombuffer(swapped.getvalue(), np.uint8)})
    manifest, _ = records.verified((out / "model.json").read_bytes(), "", known=99)
    (out / "weights.safetensors").write_bytes(weights)
    (out / "model.json").write_bytes(records.dump(manifest | {"weights_sha256": hashlib.sha256(weights).hexdigest()}))
    sys.modules.pop("wave", None)
    with pytest.raises(InputError, match=r"wave\.LogisticRegression"):
        load_model(out, trusted=manifest["types_to_trust"])
    assert "wave" not in sys.modules


@pytest.mark.parametrize(
    ("model", "holder"),
    [("neighbours", "KNeighborsClassifier._fit_X"), (own_models.Remembering(), "Remembering.seen_")],
)
def test_an_estimator_that_keeps_rows_is_refused_unless_she_insists_and_its_card_says_so(tmp_path, model, holder):
    results, out = study_of(tmp_path, model), tmp_path / "model"
    with pytest.raises(InputError, match=f"keeps training rows, or an entry for each, in '{holder}'"):
        export(results, out)
    assert not out.exists()
    assert main(["export", str(results), "--out", str(out), "--allow-patient-rows"]) == 0
    assert "This folder is patient data" in (out / "MODEL_CARD.md").read_text()


@pytest.mark.parametrize(
    ("estimator", "keeps"),
    [
        (SVC(), True),
        (GaussianProcessClassifier(optimizer=None), True),
        (BaggingClassifier(KNeighborsClassifier(), 2, max_samples=0.5), True),
        (make_pipeline(Nystroem(n_components=10), LogisticRegression()), True),
        (make_pipeline(KernelPCA(2), LogisticRegression()), True),
        (own_models.unseeded_forest(), False),
        (own_models.histogram_boosting(), False),
    ],
)
def test_rows_are_found_wherever_scikit_learn_keeps_them(estimator, keeps):
    table = patients(150)
    assert bool(patient_rows(estimator.fit(table[["age", "noise"]], table["died"]), 150)) == keeps


@pytest.mark.parametrize("model", [own_models.unseeded_forest(), own_models.prepared(BaggingClassifier())])
def test_an_ensemble_that_was_fitted_with_weights_is_exported_without_them(tmp_path, model):
    results = study_of(tmp_path, model, methods=["dp-reweight"])
    exported = export(results, tmp_path / "model", "dp-reweight", ["race=black"])
    assert not exported.manifest.patient_rows
    assert np.corrcoef(exported.predict(NEW)["risk"], NEW["age"])[0, 1] > 0.3


def test_an_object_of_another_session_is_exported_with_her_trust(tmp_path):
    results = study_of(tmp_path, own_models.pipeline())
    here = export(results, tmp_path / "here").predict(NEW)
    factories._unfitted.clear()
    with pytest.raises(InputError, match="The results folder holds an estimator") as refusal:
        export(results, tmp_path / "model")
    command = "-c", "import sys, equiprog.cli.main as m; sys.exit(m.main())", "export", results, "--out", "model"
    subprocess.run([sys.executable, *command, "--trust", *trust_in(refusal.value)], cwd=tmp_path, check=True)
    types = export(results, tmp_path / "again", trusted=trust_in(refusal.value)).manifest.types_to_trust
    pd.testing.assert_frame_equal(load_model(tmp_path / "model", types).predict(NEW), here)


def test_a_lambda_can_be_studied_and_its_export_says_what_to_change(tmp_path):
    results = study_of(tmp_path, make_pipeline(FunctionTransformer(lambda X: X[["age"]]), LogisticRegression()))
    with pytest.raises(InputError, match="Move any lambda"):
        export(results, tmp_path / "model")
