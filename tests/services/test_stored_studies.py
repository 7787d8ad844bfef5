"""The store of every release, restored into a running stack."""

import json

import polars as pl

from equiprog.exported.export import export
from equiprog.store.directory import DirectoryStore
from equiprog.store.records import verified
from equiprog_services.worker.ledger import FailedAttempt, Ledger
from tests.helpers.cluster import wait_for


def test_a_done_study_is_fetched_and_a_waiting_one_goes_on(stack, stored_release):
    saved = DirectoryStore(stored_release / "store")
    # The mark of the waiting study goes last, as at the end of an upload.
    for key in reversed(saved.keys("")):
        stack.store.put(key, saved.get(key))
    done, waiting = stack.client.statuses()
    assert (done.name, done.state) == ("Simulated cohort", "done")
    assert stack.ended(waiting.id).state == "done"
    for study, method in (done, "dp"), (waiting, "reweight"):
        stack.client.fetch(study.id, results := stored_release / study.id)
        assert method in pl.read_csv(results / "verdicts.csv")["method"]
        model = export(results, stored_release / "model", method)
        assert model.predict(stored_release / "cohort.csv").height == 500


def test_a_study_of_a_newer_format_is_named_and_holds_up_no_other(stack):
    later, keys = "0" * 12, ("submissions", "active")
    for folder in keys:
        stack.store.put(f"{folder}/{later}", b'{"format_version": 99}')
    try:
        stack.assert_completes(stack.client.submit(stack.study))
        wait_for(lambda: f"study={later} was submitted by a later version" in stack.log("coordinator"))
        status = stack.command("status", later)
        assert status.returncode == 2
        assert "has format version 99" in status.stderr
    finally:
        for folder in keys:
            stack.store.delete(f"{folder}/{later}")


def test_attempts_and_failures_are_read_and_written_with_the_field_names_of_the_first_release(tmp_path):
    study, job = "a" * 12, "b" * 12
    delivery = {"id": job, "study": study, "service": "train", "keys": ["k"], "for_gpu": False, "bundle": False}
    records = {
        f"progress/{study}/attempts/{job}": {"format_version": 1, "ticket": delivery},
        f"progress/{study}/failures/{job}": {"format_version": 1, "ticket": job, "key": "k", "cause": "why"},
    }
    old, new = Ledger(DirectoryStore(tmp_path / "old")), Ledger(DirectoryStore(tmp_path / "new"))
    for key, record in records.items():
        old.store.put(key, json.dumps(record).encode())
    failure = FailedAttempt(delivery_id=job, key="k", cause="why")
    assert old.failures(study) == [failure]
    new.open_attempt(*old.open_attempts(study))
    new.add_failure(study, failure)
    assert {key: verified(new.store.get(key), key)[0] for key in new.store.keys("progress")} == records
