import shutil

from equiprog.config.study_file import load_study
from equiprog.pipeline.local import run_locally
from tests.helpers.simulated_sources import write_physionet2012
from tests.helpers.tables import write_study

from .stack import files_of


def test_workers_need_only_the_gathered_object(stack, tmp_path):
    keys = write_physionet2012(tmp_path / "data", 120, each=20)
    keys |= {"model": {"epochs": 1}, "protocol": {"folds": 3}, "targets": [], "methods": [], "explain": False}
    study = load_study(write_study(tmp_path / "study.yaml", keys))
    run_locally(study, tmp_path / "local", workers=1)
    stack.stop("preprocess")
    submitted = stack.client.submit(study)
    shutil.rmtree(tmp_path / "data")
    stack.serve("preprocess")
    assert stack.ended(submitted).state == "done"
    stack.client.fetch(submitted, tmp_path / "fetched")
    assert files_of(tmp_path / "fetched") == files_of(tmp_path / "local")
