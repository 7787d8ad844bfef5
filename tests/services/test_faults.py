"""Whatever breaks, a study ends with the files of an undisturbed run, or fails with its cause."""

import os
import signal
import time
from pathlib import Path

import pytest
import redis

from equiprog.pipeline.jobs import WORK_VERSION, TrainJob
from equiprog_services.coordinator.dispatch import DIED
from equiprog_services.coordinator.serve import _coordinate
from equiprog_services.worker.app import TASK, celery_app, send
from equiprog_services.worker.messages import Heartbeat, JobMessage
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.work import UNREADABLE, Worker
from tests.helpers.cluster import free_port, wait_for

from .stack import FAULTY, PATIENT_NAME, USUAL, on_small_disk


def train_logs(stack):
    return stack.log("train-1") + stack.log("train-2")


def is_in_outage(stack, name):
    log = stack.log(name)
    return log.rfind("Waiting for a server") > log.rfind("The servers answer again")


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except FileNotFoundError:
        return True


def test_a_killed_job_uses_one_attempt_and_runs_again(stack):
    study, hold, pid = stack.submit_and_hold()
    os.kill(pid, signal.SIGKILL)
    hold.unlink()
    assert stack.assert_completes(study).models_trained == len(stack.models)
    assert stack.causes(study) == [DIED]
    assert sorted(stack.begun().values())[-2:] == [1, 2]


def test_a_stopped_worker_hands_its_job_back_and_uses_no_attempt(stack):
    study, hold, pid = stack.submit_and_hold()
    worker = stack.processes[stack.service_of(pid)]
    delivery = stack.only_attempt(study)
    worker.terminate()
    worker.wait(30)
    assert stack.redis_state.unfinished_outcome(delivery).cause == ""
    assert sum(listed.service == "train" for listed in stack.client.workers()) == 1
    hold.unlink()
    stack.assert_completes(study)
    assert stack.causes(study) == []


def test_stopping_the_whole_stack_uses_no_attempt(stack):
    stack.stop("train-2")
    stack.wait_for_services()
    study, hold, _ = stack.submit_and_hold()
    stack.stop("coordinator")
    stack.processes["train-1"].terminate()
    stack.processes["train-1"].wait(30)
    stack.redis.flushall()
    hold.unlink()
    for name in "coordinator", "train-1":
        stack.serve(name, FAULTY)
    stack.assert_completes(study)
    assert stack.causes(study) == []


def test_a_worker_that_cannot_use_the_store_takes_no_job(stack):
    stack.serve("train-refused", EQUIPROG_S3_SECRET_KEY="not the password")
    stack.serve("train-astray", EQUIPROG_S3_URL=f"http://127.0.0.1:{free_port()}")
    assert stack.processes["train-refused"].wait(60) == 1
    (logged,) = stack.log("train-refused").splitlines()
    assert "SignatureDoesNotMatch" in logged
    wait_for(lambda: "Cannot reach the store" in stack.log("train-astray"))
    stack.assert_completes(stack.client.submit(stack.study))
    assert stack.is_up("train-astray")
    assert "Serving" not in stack.log("train-astray")


def test_another_replica_takes_over_a_lost_container_and_a_new_one_its_gpu(stack):
    stack.stop("train-1", "train-2")
    one_gpu = {"EQUIPROG_GPU_LOCKS": str(stack.folder), "CUDA_VISIBLE_DEVICES": "0"}
    for name in "train-a", "train-b":
        stack.serve(name, FAULTY, **one_gpu)
    wait_for(lambda: sorted(worker.gpu for worker in stack.client.workers() if worker.service == "train") == ["", "0"])
    assert "No GPU is free" in stack.log("train-a") + stack.log("train-b")

    study, hold, pid = stack.submit_and_hold()
    stack.stop(stack.service_of(pid))
    stack.stop(stack.service_of(stack.held(2)[1]))
    killed = "a job of the train stage was killed 2 times, most likely for lack of memory"
    wait_for(lambda: stack.client.status(study).notes == ["no train worker is running", killed])
    hold.unlink()
    stack.serve("train-c", FAULTY, **one_gpu)
    stack.assert_completes(study)
    assert [worker.gpu for worker in stack.client.workers() if worker.service == "train"] == ["0"]


def test_redis_restarts_with_nothing_saved(stack):
    study, hold, _ = stack.submit_and_hold()
    done = stack.store.keys(stack.preprocess.folder)
    stack.stop("redis")
    assert wait_for(lambda: stack.client.status(study).notes) == ["Redis cannot be reached"]
    wait_for(lambda: all(is_in_outage(stack, name) for name in USUAL))
    stack.start_redis()
    hold.unlink()
    stack.assert_completes(study)
    assert {stack.begun()[key] for key in done} == {1}
    assert all(map(stack.is_up, USUAL))


def test_redis_is_flushed(stack):
    study, hold, _ = stack.submit_and_hold()
    done, rebuilds = stack.store.keys(stack.preprocess.folder), stack.log("coordinator").count("Rebuilding")
    stack.redis.flushall()
    wait_for(lambda: stack.log("coordinator").count("Rebuilding") > rebuilds)
    hold.unlink()
    assert stack.assert_completes(study).models_trained == len(stack.models)
    assert {stack.begun()[key] for key in done} == {1}


def test_a_store_outage_of_two_leases_fails_nothing(stack):
    study, hold, pid = stack.submit_and_hold()
    worker, settings = stack.service_of(pid), stack.settings
    stack.stop("minio")
    hold.unlink()
    wait_for(lambda: is_in_outage(stack, worker) and is_in_outage(stack, "coordinator"))
    stack.wait_for_heartbeats(worker, round(2 * settings.lease_seconds / settings.heartbeat_seconds))
    stack.start_minio()
    stack.assert_completes(study)
    assert stack.causes(study) == []
    assert all(map(stack.is_up, USUAL))


def test_a_store_that_hangs_for_longer_than_jobs_wait_fails_nothing(stack):
    study, hold, _ = stack.submit_and_hold()
    stack.processes["minio"].send_signal(signal.SIGSTOP)
    hold.unlink()
    wait_for(lambda: any(study in line and "handed back" in line for line in train_logs(stack).splitlines()))
    stack.processes["minio"].send_signal(signal.SIGCONT)
    stack.assert_completes(study)
    assert stack.causes(study) == []


def test_the_coordinator_is_killed_in_training_and_again_in_the_report(stack):
    in_report = stack.fault("hold", stack.plan.report.key)
    study, hold, _ = stack.submit_and_hold()
    stack.stop("coordinator")
    hold.unlink()
    wait_for(lambda: stack.store.has(stack.models[len(stack.models) // 2]))
    wait_for(lambda: stack.client.status(study).notes == ["no coordinator is running"])
    stack.serve("coordinator", FAULTY)
    reporter = stack.held(2)[1]
    # Its first process alone: the others must follow.
    stack.processes["coordinator"].kill()
    wait_for(lambda: is_gone(reporter))
    in_report.unlink()
    stack.serve("coordinator", FAULTY)
    assert stack.assert_completes(study).models_trained == len(stack.models)
    assert {key for key, times in stack.begun().items() if times > 1} == {stack.plan.report.key}


def test_a_second_coordinator_takes_over_and_the_first_stands_by(stack):
    study, hold, _ = stack.submit_and_hold()
    stack.serve("coordinator-2", FAULTY)
    wait_for(lambda: f"study={study} is being tracked" in stack.log("coordinator-2"))
    stack.stop("coordinator-2")
    wait_for(lambda: stack.log("coordinator").count(f"study={study} is being tracked") == 2)
    hold.unlink()
    stack.assert_completes(study)
    assert stack.causes(study) == []


def test_a_coordinator_leads_though_the_answer_to_its_first_claim_is_lost(stack, monkeypatch):
    lead = RedisState.claim_leadership

    def unanswered_lead(*arguments, **options):
        monkeypatch.undo()
        lead(*arguments, **options)
        raise redis.TimeoutError

    stack.stop("coordinator")
    study, deadline = stack.client.submit(stack.study), time.monotonic() + 30
    monkeypatch.setattr(RedisState, "claim_leadership", unanswered_lead)
    _coordinate(stack.settings, lambda: stack.client.status(study).state == "waiting" and time.monotonic() < deadline)
    assert stack.client.status(study).state == "running"


def test_a_duplicate_meets_the_lease_or_the_result(stack):
    study, hold, _ = stack.submit_and_hold()
    delivery = stack.only_attempt(study)
    by_key = {experiment.key: experiment for experiment in stack.plan.experiments}
    copy = JobMessage(id=delivery.id, study=study, job=TrainJob(experiments=tuple(map(by_key.get, delivery.keys))))
    app = celery_app(stack.settings)
    send(app, stack.redis_state.queue_name("train"), copy)
    wait_for(lambda: f"{delivery} is already running" in train_logs(stack))
    hold.unlink()
    stack.assert_completes(study)
    send(app, stack.redis_state.queue_name("train"), copy)
    wait_for(lambda: f"{delivery} is already done" in train_logs(stack))
    assert set(stack.begun().values()) == {1}
    assert stack.causes(study) == []


def test_of_two_attempts_that_both_finish_the_loser_accepts_the_winner(stack):
    study, hold, frozen = stack.submit_and_hold()
    os.kill(frozen, signal.SIGSTOP)
    hold.unlink()
    stack.assert_completes(study)
    name = stack.service_of(frozen)
    finished = stack.log(name).count("is done")
    # Made to look active, since a worker that sees that its study has ended stops before it can lose.
    stack.stop("coordinator")
    stack.ledger.activate(study)
    os.kill(frozen, signal.SIGCONT)
    wait_for(lambda: stack.log(name).count("is done") > finished)
    stack.assert_completes(study)


def test_poison_is_logged_once_and_other_jobs_complete(stack):
    app, queue, before = celery_app(stack.settings), stack.redis_state.queue_name("train"), len(stack.log("train-1"))
    stack.stop("train-2")
    app.send_task(TASK, ['{"job": "none"}'], queue=queue)
    app.send_task(TASK, [1, 2], queue=queue)
    app.send_task("unheard.of", queue=queue)
    app.send_task(TASK, [JobMessage], queue=queue, serializer="pickle")
    stack.redis.lpush(queue, "not JSON")
    assert stack.processes["train-1"].wait(60) == 1
    logged = stack.log("train-1")[before:]
    for sign in "not a job", "unregistered task", "ContentDisallowed: Refusing":
        assert logged.count(sign) == 1, logged
    assert stack.redis.llen(queue) == 0
    stack.serve("train-1", FAULTY)
    stack.assert_completes(stack.client.submit(stack.study))


def test_a_job_that_no_worker_can_read_fails_and_does_not_circle(stack):
    stack.stop("preprocess")
    stack.serve("preprocess-odd", FAULTY, MISREAD_JOBS="1")
    status = stack.ended(stack.client.submit(stack.study))
    assert [(failure.attempts, failure.cause) for failure in status.failures] == [(3, UNREADABLE)]


def test_a_job_that_always_dies_fails_after_three_attempts(stack):
    doomed = next(experiment for experiment in stack.plan.experiments if experiment.units == 3)
    kill = stack.fault("kill", doomed.key)
    study = stack.client.submit(stack.study)
    status = stack.ended(study)
    assert status.state == "failed"
    assert [tuple(dict(failure).values()) for failure in status.failures] == [(doomed.title, 3, DIED)]
    assert stack.begun()[doomed.key] == 3
    assert status.stages["train"].done == len(stack.models) - 1
    # The original is evaluated, searched and judged. DP's three jobs of evaluation, and the report, are blocked.
    assert (status.stages["evaluate"].done, status.blocked) == (3, 4)
    stack.assert_whole()
    kill.unlink()
    assert stack.assert_completes(stack.client.submit(stack.study)).models_trained == 1


def test_a_study_whose_planning_always_kills_the_coordinator_fails(stack):
    stack.stop("coordinator")
    study = stack.client.submit(stack.study)
    for _ in range(3):
        stack.serve("coordinator", FAULTY, DIE_IN_PLANNING="1")
        assert stack.processes["coordinator"].wait(120) == -signal.SIGKILL
        stack.stop("coordinator")
    stack.serve("coordinator", FAULTY, DIE_IN_PLANNING="1")
    (failure,) = stack.ended(study).failures
    assert (failure.job, "lack of memory" in failure.cause) == ("planning", True)
    stack.stop("coordinator")


def test_a_worker_cut_off_from_redis_leaves_nothing_of_deleted_data(stack):
    stack.stop("train-1", "train-2")
    stack.wait_for_services()
    study = stack.client.submit(stack.study)
    wait_for(lambda: stack.client.status(study).needs == ["train"])

    def outlast_a_delete(job, workspace):
        # Its lease has run out, so `delete` waits for nothing.
        worker._running.lease.release()
        stack.client.delete(study)
        workspace.store.put(job.experiments[0].key, b"made from patient data")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "_heartbeat_loop", lambda _: None)
        worker = Worker(stack.settings, Heartbeat(name="far", service="train", version=""), outlast_a_delete, None)
    message = JobMessage(id="0" * 12, study=study, job=TrainJob(experiments=tuple(stack.plan.experiments)[:1]))
    worker.receive(message.id, message.model_dump_json())
    assert stack.ledger.studies() == stack.store.keys("data") == []


def test_an_error_that_quotes_a_patient_is_reported_without_its_text(stack):
    stack.fault("raise", stack.models[0]).write_text(f"cannot parse {PATIENT_NAME}")
    done = stack.command("submit", stack.study_file, "--wait")
    assert done.returncode == 1
    assert "ValueError, in handle_with_faults" in done.stderr
    for text in done.stderr, *map(stack.log, USUAL):
        assert PATIENT_NAME not in text
        assert stack.password not in text
        assert "X-Amz-Signature" not in text


def fill(path):
    with open(path, "wb", buffering=0) as file:  # noqa: PTH123
        while file.write(bytes(2**20)) == 2**20:
            pass


def test_the_disk_of_the_store_fills(stack):
    disk = stack.folder / "small-store"
    prefix = on_small_disk(disk, "64m")
    stack.stop("minio")
    stack.start_minio(disk.name, prefix)
    try:
        study, hold, _ = stack.submit_and_hold()
        filler = Path(f"/proc/{stack.processes['minio'].pid}/root{disk}/filler")
        fill(filler)
        hold.unlink()
        status = stack.ended(study)
        assert status.state == "failed"
        assert "The store could not write" in status.failures[0].cause
        stack.assert_whole()
        lacking = len(set(stack.models) - set(stack.store.keys(stack.preprocess.folder)))
        assert 0 < lacking < len(stack.models)
        filler.unlink()
        wait_for(lambda: not stack.ledger.is_active(study))
        assert stack.assert_completes(stack.client.submit(stack.study)).models_trained == lacking
    finally:
        stack.stop("minio")


def test_the_disk_of_a_worker_fills(stack):
    """A worker writes only its compiled kernels and its sign of health."""
    disk = stack.folder / "small-disk"
    prefix = on_small_disk(disk, "32m")
    stack.stop("train-1", "train-2")
    on_disk = {"NUMBA_CACHE_DIR": str(disk), "TMPDIR": str(disk), "EQUIPROG_HEALTH_FILE": str(disk / "alive")}
    stack.serve("train-full", [*prefix, *FAULTY], **on_disk)
    seen = Path(f"/proc/{stack.processes['train-full'].pid}/root{disk}")
    wait_for((seen / "alive").exists)
    fill(seen / "filler")
    status = stack.ended(stack.client.submit(stack.study))
    assert status.state == "failed"
    assert "No space left on device" in status.failures[0].cause
    assert "numba/core/caching.py" in status.failures[0].cause
    stack.assert_whole()
    (seen / "filler").unlink()
    again = stack.assert_completes(stack.client.submit(stack.study))
    assert again.models_trained == status.stages["train"].failed


def test_a_worker_of_another_version_is_given_nothing(stack):
    stack.stop("train-1", "train-2")
    stack.serve("train-old", FAULTY, PRETEND_VERSION="0.0.1")
    study = stack.client.submit(stack.study)
    note = f"no train worker of version {WORK_VERSION} is running, only of version 0.0.1"
    wait_for(lambda: stack.client.status(study).notes == [note])
    stack.serve("train-1", FAULTY)
    stack.assert_completes(study)
    assert study not in stack.log("train-old")
    assert stack.causes(study) == []


def test_a_cancelled_study_stays_cancelled_and_its_models_are_reused(stack):
    stack.stop("train-2")
    stack.wait_for_services()
    study, hold, pid = stack.submit_and_hold()
    done = set(stack.models) & set(stack.store.keys(stack.preprocess.folder))
    wait_for(lambda: stack.redis.llen(stack.redis_state.queue_name("train")))
    assert stack.client.cancel(study).state == "cancelled"
    wait_for(lambda: is_gone(pid))
    hold.unlink()
    wait_for(lambda: any(study in line and "is dropped" in line for line in train_logs(stack).splitlines()))
    stack.stop("coordinator")
    stack.redis.flushall()
    stack.serve("coordinator", FAULTY)
    stack.wait_for_services()
    assert stack.client.status(study).state == "cancelled"
    assert set(stack.models) & set(stack.store.keys(stack.preprocess.folder)) == done
    assert stack.assert_completes(stack.client.submit(stack.study)).models_trained == len(stack.models) - len(done)


def test_a_job_that_another_study_needs_outlives_a_cancel(stack):
    first, hold, pid = stack.submit_and_hold()
    second = stack.client.submit(stack.study)
    wait_for(lambda: "train" in stack.client.status(second).stages)
    worker = stack.service_of(pid)
    stack.client.cancel(first)
    wait_for(lambda: f"study={first} is cancelled" in stack.log("coordinator"))
    stack.wait_for_heartbeats(worker)
    assert not is_gone(pid)
    hold.unlink()
    stack.assert_completes(second)
    assert set(stack.begun().values()) == {1}
