from equiprog.config.study_file import load_study
from equiprog.pipeline.local import run_locally
from tests.helpers.repeated_scores import ward_scores
from tests.helpers.tables import write_study

from .stack import files_of


def test_a_submitted_audit_gives_the_files_of_a_local_one(stack, tmp_path):
    ward_scores(0, 300).with_columns(other=0.5).write_csv(tmp_path / "scores.csv")
    keys = {"data": "scores.csv", "score": ["risk", "other"], "threshold": {"risk": 0.15}, "groups": ["ward"]}
    keys |= {"patient": "patient", "alerts": {"at": "hour", "event_at": "onset", "snooze": 4}}
    study = load_study(write_study(tmp_path / "study.yaml", keys))
    run_locally(study, tmp_path / "local", workers=1)
    submitted = stack.client.submit(study)
    assert stack.ended(submitted).state == "done"
    stack.client.fetch(submitted, tmp_path / "fetched")
    assert (tmp_path / "fetched/alerts.csv").exists()
    assert files_of(tmp_path / "fetched") == files_of(tmp_path / "local")
