"""The user's own estimator through the services, which import only what their operator lists."""

import pytest
import yaml

from equiprog import export
from equiprog.config.study_file import checked_study, load_study
from equiprog.errors import InputError
from equiprog.pipeline.local import run_locally
from tests.helpers import own_models

from .stack import USUAL, files_of

STUDY = {"data": "patients.csv", "outcome": "died", "groups": ["race", "sex"], "targets": ["race=black"]}
STUDY |= {"methods": ["dp", "crossfit"], "units": [1, 3], "protocol": {"folds": 3}}
# It leaves a file for each process that imports it, named for that process's service.
MODULE = """
import os, pathlib
from tests.helpers import own_models

pathlib.Path(__file__).with_name(f"imported-{__name__}-{os.environ.get('SERVICE', 'user')}").touch()

def build():
    return own_models.unseeded_forest()
"""


@pytest.fixture
def serve_listing(stack, tmp_path, monkeypatch):
    """Every service can find both modules. Only those named may import the listed one."""
    monkeypatch.syspath_prepend(tmp_path)
    own_models.patients(450).to_csv(tmp_path / "patients.csv", index=False)
    path = f"{tmp_path}:{own_models.__file__.removesuffix('/tests/helpers/own_models.py')}"
    path += ":" + stack.environment.get("PYTHONPATH", path)

    def restart(factory):
        stack.stop(*USUAL)
        for name in ("coordinator", "preprocess", "train-1", "evaluate", "explain"):
            stack.serve(name, PYTHONPATH=path, SERVICE=name, EQUIPROG_FACTORIES=f"other:build, {factory}")
        stack.wait_for_services()

    yield restart
    stack.stop(*(name for name in USUAL if name in stack.processes))


def study_of(folder, module):
    (folder / f"{module}.py").write_text(MODULE)
    (folder / "study.yaml").write_text(
        yaml.safe_dump(STUDY | {"model": {"kind": "estimator", "factory": f"{module}:build"}})
    )
    return load_study(folder / "study.yaml")


def importers(folder, module):
    return {mark.name.removeprefix(f"imported-{module}-") for mark in folder.glob(f"imported-{module}-*")}


def test_a_listed_factory_gives_the_same_files_as_run_and_any_other_is_refused(
    stack, serve_listing, tmp_path, monkeypatch
):
    study = study_of(tmp_path, "listed_model")
    serve_listing("listed_model:build")
    submitted = stack.client.submit(study)
    run_locally(study, tmp_path / "local", workers=1)
    assert stack.ended(submitted).state == "done"
    stack.client.fetch(submitted, tmp_path / "fetched")
    assert "importance.csv" in files_of(tmp_path / "local")
    assert files_of(tmp_path / "fetched") == files_of(tmp_path / "local")
    assert importers(tmp_path, "listed_model") == {"user", "train-1", "explain"}
    new = own_models.patients(50, seed=1)[4:]
    local, fetched = (export(tmp_path / name, tmp_path / "model", "dp", "race=black") for name in ("local", "fetched"))
    assert fetched.predict(new).equals(local.predict(new))

    unlisted = study_of(tmp_path, "unlisted_model")
    as_object = checked_study(STUDY | {"data": tmp_path / "patients.csv", "model": own_models.pipeline()}, "")
    for refused, message in (unlisted, "list it in EQUIPROG_FACTORIES"), (as_object, "cannot be sent an estimator"):
        with pytest.raises(InputError, match=message):
            stack.client.submit(refused)
    assert [status.id for status in stack.client.statuses()] == [submitted]

    # As when it is submitted while no worker runs: then the workers themselves refuse it.
    monkeypatch.setattr(stack.client, "workers", list)
    status = stack.ended(stack.client.submit(unlisted.model_copy(update={"methods": ("original",)})))
    assert status.state == "failed"
    assert all("may not import the factory 'unlisted_model:build'" in failure.cause for failure in status.failures)
    assert importers(tmp_path, "unlisted_model") == {"user"}

    # The user has changed her module, and the workers still have the old one.
    changed = study.model.identified.model_copy(update={"fingerprint": "0" * 32})
    study = study.model_copy(update={"model": study.model.model_copy(update={"identity": changed})})
    status = stack.ended(stack.client.submit(study.model_copy(update={"methods": ("original",)})))
    assert "its code or parameters differ" in status.failures[0].cause
