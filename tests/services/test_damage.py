"""Whatever is damaged in the bucket, the outcome is the undisturbed result or a named cause. Nothing is left behind."""

import subprocess
import sys
import time

import pytest
from minio.versioningconfig import VersioningConfig

from equiprog.errors import RunError
from equiprog.pipeline.jobs import source_key
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore
from equiprog_services.bucket import BucketStore, StoreUnreachable
from equiprog_services.client import Client
from equiprog_services.worker.ledger import FailedAttempt, Ledger
from equiprog_services.worker.messages import Delivery, new_id
from tests.helpers.cluster import wait_for
from tests.helpers.damage import DAMAGES, one_of_each_kind, zeroed

from .stack import FAULTY, USUAL, files_of
from .test_commands import everything_stored

each_damage = pytest.mark.parametrize("damage", DAMAGES)


def spoil(store, key, damage):
    content = damage(store.get(key))
    store.delete(key)
    store.put(key, content)


def finished(stack, study=None):
    study = stack.client.submit(study or stack.study)
    assert stack.ended(study).state == "done"
    wait_for(lambda: not stack.ledger.is_active(study))
    return study


def test_each_kind_of_result_is_rebuilt_by_one_submission(stack, tmp_path):
    study = stack.study.model_copy(update={"methods": ("original", "smote"), "explain": True})
    stack.client.fetch(finished(stack, study), tmp_path / "undisturbed")
    whole = {key: stack.store.get(key) for key in stack.store.keys("data")}
    kinds = one_of_each_kind(whole)
    assert set(kinds) == {"cohort", "neighbours", "models", "evaluations", "searches", "explanations", "reports"}
    # A result that nothing lacks is not read, so these go too.
    readers = {"neighbours": ("/models/",), "models": ("/evaluations/",)}
    for kind, key in kinds.items():
        for damage in DAMAGES:
            spoil(stack.store, key, damage)
            for reader in (other for other in whole if any(part in other for part in readers.get(kind, ()))):
                stack.store.delete(reader)
            if kind == "neighbours":
                # A train worker that still has them in memory would not read them.
                for name in (name for name in USUAL if name.startswith("train")):
                    stack.stop(name)
                    stack.serve(name, FAULTY)
            stack.client.fetch(finished(stack, study), tmp_path / "again")
            assert files_of(tmp_path / "again") == files_of(tmp_path / "undisturbed")
            assert {key: stack.store.get(key) for key in stack.store.keys("data")} == whole


def test_one_submission_rebuilds_everything(stack):
    finished(stack)
    for key in stack.store.keys("data"):
        spoil(stack.store, key, zeroed)
    assert stack.assert_completes(stack.client.submit(stack.study)).failures == []


def test_a_result_that_is_damaged_each_time_fails_its_study(stack):
    stack.fault("damage", stack.models[0])
    study = stack.client.submit(stack.study)
    assert "damaged each time" in stack.ended(study).failures[0].cause


@each_damage
def test_a_damaged_upload_is_named_and_replaced_by_the_next(stack, damage):
    study, hold, _ = stack.submit_and_hold(stack.preprocess.key)
    source = source_key(stack.preprocess.checksum)
    spoil(stack.store, source, damage)
    damaged = stack.store.get(source)
    hold.unlink()
    assert "copy of cohort.csv is damaged" in stack.ended(study).failures[0].cause
    wait_for(lambda: not stack.ledger.is_active(study))
    stack.store.put(source, damaged)
    stack.assert_completes(stack.client.submit(stack.study))


def test_fetch_names_a_damaged_report_and_copies_nothing_that_is_damaged(stack, tmp_path):
    study, evaluation = finished(stack), stack.plan.report.evaluations[0]
    local, whole = DirectoryStore(tmp_path / "private/store"), stack.store.get(evaluation)
    stack.client.fetch(study, tmp_path)
    spoil(local, evaluation, zeroed)
    stack.client.fetch(study, tmp_path)
    assert local.get(evaluation) == whole
    local.delete(evaluation)
    spoil(stack.store, evaluation, zeroed)
    stack.client.fetch(study, tmp_path)
    assert not local.has(evaluation)
    spoil(stack.store, stack.plan.report.key, zeroed)
    with pytest.raises(artifacts.DamagedResult, match="submit the study again"):
        stack.client.fetch(study, tmp_path)
    assert files_of(tmp_path) == stack.undisturbed


def test_a_damaged_record_is_named_stops_no_other_study_and_can_be_deleted(stack, tmp_path):
    other = finished(stack)
    for damage in DAMAGES:
        for folders in ["endings"], ["submissions"], ["endings", "submissions"]:
            study = finished(stack)
            for folder in folders:
                spoil(stack.store, f"{folder}/{study}", damage)
            statuses = {status.id: status for status in stack.client.statuses()}
            assert statuses[other].state == "done"
            if "endings" in folders:
                assert f"endings/{study} is damaged" in statuses[study].headline()
                with pytest.raises(RunError, match="is damaged"):
                    stack.client.fetch(study, tmp_path)
            else:
                stack.assert_completes(study)
            assert stack.client.delete(study) == [other]
    assert not [key for key in everything_stored(stack) if other not in key and not key.startswith("data/")]


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_waiting_study_with_a_damaged_record_is_named_and_deleted_with_its_data(stack, monkeypatch, has_reference):
    activate = Ledger.activate

    def damaged_first(ledger, study):
        spoil(ledger.store, f"submissions/{study}", DAMAGES[-1])
        activate(ledger, study)

    monkeypatch.setattr(Ledger, "activate", damaged_first)
    study = stack.client.submit(stack.study)
    wait_for(lambda: not stack.ledger.is_active(study))
    listed = stack.command("status")
    assert (listed.returncode, f"submissions/{study} is damaged" in listed.stdout) == (0, True)
    assert "later version" not in listed.stdout + stack.log("coordinator").partition(study)[2]
    stack.store.put(stack.preprocess.key, b"a cohort")
    if not has_reference:
        stack.store.clear("references")
    assert stack.client.delete(study) == []
    assert everything_stored(stack) == []


@each_damage
def test_damaged_records_of_progress_are_dropped(stack, damage):
    study, ledger = new_id(), stack.ledger
    ledger.open_attempt(Delivery(id=new_id(), study=study, service="train", keys=("1",)))
    ledger.add_failure(study, FailedAttempt(delivery_id=new_id(), key="1", cause="why"))
    ledger.models_lacking_at_first(study, 12)
    for key in stack.store.keys(f"progress/{study}"):
        spoil(stack.store, key, damage)
    assert (ledger.open_attempts(study), ledger.failures(study)) == ([], [])
    assert [ledger.models_lacking_at_first(study, lacking) for lacking in (7, 5)] == [7, 7]
    ledger.erase(study)


def test_the_uploaded_file_goes_with_the_last_study_that_may_read_it(stack):
    source = source_key(stack.preprocess.checksum)
    held, hold, _ = stack.submit_and_hold()
    stack.client.cancel(stack.client.submit(stack.study))
    assert stack.store.has(source)
    hold.unlink()
    stack.assert_completes(held)
    wait_for(lambda: not stack.store.has(source), 10)


def test_delete_leaves_no_version_in_a_versioned_bucket(stack):
    bucket = f"versioned-{new_id()}"
    client, minio = Client(stack.settings.model_copy(update={"s3_bucket": bucket})), stack.store._client
    minio.make_bucket(bucket)
    minio.set_bucket_versioning(bucket, VersioningConfig("Enabled"))
    study = client.submit(stack.study)
    client.settings.store().put(stack.preprocess.key, b"a cohort")
    assert client.delete(study) == []
    assert [entry.object_name for entry in minio.list_objects(bucket, recursive=True, include_version=True)] == []


KILLED_IN_UPLOAD = """
import os, sys
from equiprog.cli.main import main
from equiprog_services.worker.ledger import Ledger
Ledger.activate = lambda *_: os._exit(9)
main(["submit", sys.argv[1]])
"""


def test_a_killed_upload_loses_its_data_and_a_slow_one_does_not(stack, monkeypatch):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_UPLOAD, stack.study_file], env=stack.environment)
    assert (killed.returncode, len(stack.store.keys("data"))) == (9, 1)
    wait_for(lambda: not stack.store.keys("data"), 30)
    assert "its upload was cut short" in stack.client.statuses()[0].headline()
    activate = Ledger.activate
    monkeypatch.setattr(
        Ledger, "activate", lambda *study: time.sleep(3.5 * stack.settings.lease_seconds) or activate(*study)
    )
    stack.assert_completes(stack.client.submit(stack.study))


def test_an_upload_that_cannot_clean_up_names_its_study(stack, monkeypatch):
    def cut_off(*_):
        raise StoreUnreachable("Cannot reach the store.")

    monkeypatch.setattr(Ledger, "activate", cut_off)
    monkeypatch.setattr(BucketStore, "delete", cut_off)
    with pytest.raises(RunError, match="equiprog delete") as raised:
        stack.client.submit(stack.study)
    assert stack.ledger.studies()[0] in str(raised.value)
