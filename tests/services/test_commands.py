"""The commands, as a user meets them."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock, call

import pytest

from equiprog import export
from equiprog.config.study_file import load_study
from equiprog.errors import RunError
from equiprog.pipeline.jobs import SERVICES, data_folder, source_key
from equiprog.pipeline.local import run_locally
from equiprog.store import records
from equiprog_services.bucket import BucketStore
from equiprog_services.worker.ledger import Record
from tests.helpers.cluster import Cluster, free_port, wait_for
from tests.helpers.environment import EQUIPROG
from tests.helpers.simulated_series import write_hourly_study
from tests.helpers.tables import support2_study

from .stack import STUDY, files_of, make_certificates

FOLDERS = ("data", "references", "tombstones", "submissions", "active", "progress", "endings")


def everything_stored(stack):
    return [key for folder in FOLDERS for key in stack.store.keys(folder)]


def test_submit_status_fetch_and_delete(stack, tmp_path):
    done = stack.command("submit", stack.study_file, "--wait", "--out", tmp_path / "waited")
    assert done.returncode == 0, done.stderr
    study = done.stdout.split()[0]
    assert files_of(tmp_path / "waited") == stack.undisturbed
    # Three folds, each with the original and three more unit counts.
    assert json.loads((tmp_path / "waited" / "run.json").read_text())["models_trained"] == 12
    (listed,) = json.loads(stack.command("status", "--json").stdout)
    assert (listed["id"], listed["state"], listed["models_trained"]) == (study, "done", 12)
    assert "train      12 of 12" in stack.command("status", study).stdout
    assert "already ended" in stack.command("cancel", study).stdout
    for _ in range(2):
        assert stack.command("fetch", study, "--out", tmp_path / "fetched").returncode == 0
        assert files_of(tmp_path / "fetched") == stack.undisturbed
    assert [line.split()[0] for line in stack.command("workers").stdout.splitlines()].count("train") == 2
    assert "patient data are deleted" in stack.command("delete", study).stdout
    assert stack.command("export", tmp_path / "fetched", "--method", "dp", "--out", tmp_path / "model").returncode == 0
    advice = json.loads((tmp_path / "fetched" / "run.json").read_text())["recommendation"]
    routes = export(tmp_path / "fetched", tmp_path / "model").manifest.routes
    assert advice["thresholds"] == {route.group.name or "all": route.threshold for route in routes}
    assert list((tmp_path / "fetched").glob("private/store/data/*/cohorts/*/models/*"))
    assert everything_stored(stack) == []
    assert stack.command("status", study).returncode == 2


def test_support2_gives_the_same_files_through_submit_as_through_run(stack, real_data, tmp_path):
    study = support2_study(tmp_path, units=[1, 4], model={"epochs": 2}, protocol={"folds": 3}, methods=["dp", "smote"])
    for command in "run", "submit":
        done = stack.command(command, study, "--out", tmp_path / command)
        assert done.returncode == 0, done.stderr
    assert {"metrics.csv", "selection.csv"} < files_of(tmp_path / "run").keys()
    assert files_of(tmp_path / "submit") == files_of(tmp_path / "run")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("outcome: died", "outcome: dead", "'dead'"), ("sex=female", "sex=other", "other"), ("units", "unit", "units")],
)
def test_bad_input_is_refused_before_anything_is_uploaded(stack, old, new, cause):
    (bad := stack.folder / "bad.yaml").write_text(STUDY.replace(old, new))
    done = stack.command("submit", bad)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
    assert everything_stored(stack) == []


def test_a_results_folder_with_other_files_is_refused_before_the_study_starts(stack, tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    assert stack.command("submit", stack.study_file, "--out", tmp_path).returncode == 2
    assert everything_stored(stack) == []


def test_settings_come_from_files_too_and_a_wrong_one_is_named(stack, tmp_path):
    (tmp_path / "secret").write_text(stack.password + "\n")
    by_file = {"EQUIPROG_S3_SECRET_KEY": "", "EQUIPROG_S3_SECRET_KEY_FILE": str(tmp_path / "secret")}
    assert stack.command("status", **by_file).stdout == "No study has been submitted.\n"
    for url, status, cause in [
        ("", 2, "EQUIPROG_REDIS_URL is not set"),
        (f"http://:{stack.password}@127.0.0.1", 2, "EQUIPROG_REDIS_URL is wrong"),
        (f"redis://:{stack.password}@127.0.0.1:{free_port()}", 1, "Cannot reach Redis"),
    ]:
        done = stack.command("workers", EQUIPROG_REDIS_URL=url)
        assert (done.returncode, done.stderr.count("\n")) == (status, 1)
        assert cause in done.stderr
        assert stack.password not in done.stderr
    done = stack.command("status", EQUIPROG_S3_URL="http://127.0.0.1:9ooo")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "EQUIPROG_S3_URL is wrong" in done.stderr


def test_a_record_of_a_later_version_is_named_and_stops_no_other_study(stack):
    study = "0" * 12
    stack.store.put(f"submissions/{study}", records.dump({"format_version": 1, "novelty": 1}))
    stack.ledger.activate(study)
    try:
        done = stack.command("status", study)
        assert (done.returncode, done.stderr.count("\n"), "later version" in done.stderr) == (2, 1, True)
        assert "later version" in stack.client.statuses()[0].headline()
        stack.assert_completes(stack.client.submit(stack.study))
    finally:
        stack.ledger.deactivate(study)
        stack.ledger.erase(study)


def test_closing_the_command_does_not_stop_the_study(stack):
    hold = stack.fault("hold", stack.models[0])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([EQUIPROG, "submit", stack.study_file, "--wait"], env=stack.environment, **pipes) as waiting:
        study = waiting.stdout.readline().strip()
        stack.held()
        waiting.send_signal(signal.SIGINT)
        assert "The study goes on" in waiting.stderr.read()
    with pytest.raises(RunError, match="no results: its state is"):
        stack.client.fetch(study, stack.folder / "early")
    hold.unlink()
    stack.assert_completes(study)


def test_studies_take_turns(stack):
    stack.stop("train-1", "train-2")
    stack.wait_for_services()
    seeds = [stack.study.model_copy(update={"seed": seed}) for seed in (0, 1)]
    studies = list(map(stack.client.submit, seeds))
    wait_for(lambda: all(stack.client.status(study).needs == ["train"] for study in studies))
    stack.serve("train-turns")
    assert [stack.ended(study).state for study in studies] == ["done", "done"]
    served = [line.split("study=")[1][:12] for line in stack.log("train-turns").splitlines() if "is done" in line]
    assert served[:6] in (studies * 3, studies[::-1] * 3)


def test_data_stays_until_its_last_study_is_deleted(stack):
    first = stack.client.submit(stack.study)
    stack.ended(first)
    second = stack.client.submit(stack.study)
    assert stack.client.delete(first) == [second]
    assert stack.assert_completes(second).models_trained == 0
    assert stack.client.delete(second) == []
    assert everything_stored(stack) == []


def test_delete_waits_for_a_job_that_could_still_write(stack):
    study, hold, _ = stack.submit_and_hold()
    with ThreadPoolExecutor() as pool:
        deleted = pool.submit(stack.client.delete, study)
        wait_for(lambda: stack.store.keys("tombstones") or deleted.done())
        hold.unlink()
        assert deleted.result(60) == []
    stack.wait_until_idle()
    assert everything_stored(stack) == []


def test_a_study_deleted_during_its_upload_leaves_nothing(stack, monkeypatch):
    put = BucketStore.put

    def overtaken_put(store, key, content):
        if key == source_key(stack.preprocess.checksum):
            (uploading,) = stack.client.statuses()
            stack.client.delete(uploading.id)
        return put(store, key, content)

    monkeypatch.setattr(BucketStore, "put", overtaken_put)
    with pytest.raises(RunError, match="deleted during its upload"):
        stack.client.submit(stack.study)
    assert everything_stored(stack) == []


def test_a_report_that_is_gone_is_named_and_made_again(stack, tmp_path):
    study = stack.client.submit(stack.study)
    stack.ended(study)
    stack.store.delete(stack.plan.report.key)
    with pytest.raises(RunError, match="Submit the study again"):
        stack.client.fetch(study, tmp_path)
    assert stack.assert_completes(stack.client.submit(stack.study)).models_trained == 0


def test_submit_waits_for_a_delete_of_the_same_data(stack, monkeypatch):
    tombstone = f"tombstones/{data_folder(stack.preprocess.checksum)}/{'0' * 12}"
    stack.ledger.write(tombstone, Record())
    listings = Mock(wraps=stack.client._ledger.names)
    monkeypatch.setattr(stack.client._ledger, "names", listings)
    with ThreadPoolExecutor() as pool:
        submitted = pool.submit(stack.client.submit, stack.study)
        wait_for(lambda: listings.call_args_list.count(call(tombstone.rpartition("/")[0])) >= 3 or submitted.done())
        assert len(stack.store.keys("references")) == 1
        assert stack.store.keys("data") == []
        stack.store.delete(tombstone)
        stack.assert_completes(submitted.result(60))


def test_a_series_study_gives_the_same_files_as_a_local_run(stack, tmp_path):
    study = write_hourly_study(tmp_path)
    run_locally(load_study(study), tmp_path / "local", workers=1)
    done = stack.command("submit", study, "--out", tmp_path / "submitted")
    assert done.returncode == 0, done.stderr
    assert files_of(tmp_path / "submitted") == files_of(tmp_path / "local")
    assert b"HR" in files_of(tmp_path / "local")["importance.csv"]


def test_over_tls_with_a_private_authority_and_no_other(stack, tmp_path):
    stranger = str(make_certificates(tmp_path / "stranger", "IP:127.0.0.1") / "ca.crt")
    with Cluster(tmp_path, make_certificates(tmp_path / "trusted", "IP:127.0.0.1"), tick_seconds=0.1) as secure:
        for service in SERVICES:
            secure.serve(service)
        # With a store that needs no certificate, so that it gets as far as Redis.
        plain = {"EQUIPROG_S3_URL": stack.settings.s3_url, "EQUIPROG_S3_SECRET_KEY": stack.password}
        secure.serve("train-stranger", EQUIPROG_CA_FILE=stranger, **plain)
        done = secure.command("submit", stack.study_file, "--out", tmp_path / "results")
        assert done.returncode == 0, done.stderr
        assert files_of(tmp_path / "results") == stack.undisturbed
        for command in "status", "workers":
            assert "CERTIFICATE_VERIFY_FAILED" in secure.command(command, EQUIPROG_CA_FILE=stranger).stderr
        # Celery's own connection, which by default would trust anyone.
        wait_for(
            lambda: any("consumer" in line and "VERIFY" in line for line in secure.log("train-stranger").split("\n"))
        )
        assert secure.password not in secure.log("train-stranger")
