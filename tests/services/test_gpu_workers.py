"""Workers with the stacked trainer, on CPU tensors, beside those with the kernel."""

import json
import os
import re
import signal
from pathlib import Path

import polars as pl
import pytest

from equiprog.models.logistic.settings import LogisticSettings
from equiprog.models.mlp.settings import MLPSettings
from equiprog.models.trained import FitManifest
from equiprog.pipeline.jobs import WORK_VERSION
from equiprog.pipeline.local import run_locally
from equiprog.store import artifacts
from equiprog_services.worker.messages import Heartbeat
from tests.helpers.cluster import wait_for

from .stack import FAULTY

STACKED = {"EQUIPROG_DEVICE": "stacked-cpu"}


def wait_until_counted(stack):
    """By process, since a worker that was just killed stays listed for a while, and would get a share of the models."""

    def listed():
        return {int(worker.name.split("-")[-1]) for worker in stack.client.workers() if worker.service == "train"}

    started = {process.pid for name, process in stack.processes.items() if name.startswith("train")}
    wait_for(lambda: listed() == started, 300)
    # The coordinator counts the workers at each tick.
    stack.wait_for_tick()


def models_stored_by(stack, name, study):
    return sum(map(int, re.findall(rf"study={study} job=\w+ is done: train, (\d+) stored", stack.log(name))))


def metrics(folder):
    return pl.read_csv(folder / "private/metrics.csv", infer_schema_length=None)["value"].to_numpy()


def test_one_cpu_worker_and_two_stacked_ones_share_a_study(stack, tmp_path):
    stack.stop("train-1", "train-2")
    names = {"train-kernel": {}, "train-gpu-a": STACKED, "train-gpu-b": STACKED}
    for name, environment in names.items():
        stack.serve(name, **environment)
    wait_until_counted(stack)
    assert sorted(re.findall(r"^train .* on (\S+)", stack.command("workers").stdout, re.M)) == [
        "cpu",
        *["stacked-cpu"] * 2,
    ]
    study = stack.study.model_copy(update={"units": tuple(range(1, 21))})
    status = stack.ended(study_id := stack.client.submit(study))
    assert (status.state, status.models_trained, stack.causes(study_id)) == ("done", 60, [])

    # Every model was in exactly one job, so none was even offered to the store twice.
    kernel, *stacked = (models_stored_by(stack, name, study_id) for name in names)
    assert min(kernel, *stacked) > 0
    assert kernel + sum(stacked) == 60
    keys = stack.store.keys(f"{stack.preprocess.folder}/models")
    devices = sorted(artifacts.load(stack.store, key, FitManifest)[0].device for key in keys)
    assert devices == ["cpu"] * kernel + ["stacked-cpu"] * sum(stacked)

    stack.client.fetch(study_id, tmp_path / "shared")
    assert json.loads((tmp_path / "shared/run.json").read_text())["devices"][1:] == ["stacked-cpu"]
    run_locally(study, tmp_path / "cpu", workers=1, device="cpu")
    run_locally(study.model_copy(update={"seed": 1}), tmp_path / "reseeded", workers=1, device="cpu")
    shared, cpu, reseeded = (metrics(tmp_path / name) for name in ("shared", "cpu", "reseeded"))
    assert pl.Series(abs(shared - cpu)).drop_nans().mean() < 0.1 * pl.Series(abs(reseeded - cpu)).drop_nans().mean()


def test_a_long_bundle_keeps_its_lease_starves_no_other_model_and_stops_at_a_cancel(stack):
    stack.stop("train-1", "train-2")
    stack.serve("train-gpu-long", **STACKED)
    wait_until_counted(stack)
    endless = stack.client.submit(stack.study.model_copy(update={"model": MLPSettings(epochs=10_000, batch=1)}))
    (delivery,) = wait_for(lambda: [attempt for attempt in stack.ledger.open_attempts(endless) if attempt.bundle])
    stack.serve("train-1", FAULTY)
    assert (
        stack.ended(stack.client.submit(stack.study.model_copy(update={"model": LogisticSettings()}))).state == "done"
    )
    settings = stack.settings
    stack.wait_for_renewals(f"lease:{delivery.lease}", round(2 * settings.lease_seconds / settings.heartbeat_seconds))
    stack.wait_for_tick()
    assert (len(delivery.keys), stack.redis_state.leased([delivery]), stack.causes(endless)) == (12, {delivery.id}, [])
    stack.client.cancel(endless)
    wait_for(lambda: f"{delivery} is stopped" in stack.log("train-gpu-long"))
    wait_for(lambda: not stack.redis_state.leased([delivery]))


def test_a_bundle_that_dies_is_halved_and_blames_no_model(stack):
    stack.stop("train-1", "train-2")
    stack.serve("train-gpu-dying", FAULTY, **STACKED)
    wait_until_counted(stack)
    study, hold, pid = stack.submit_and_hold(stack.models[0])
    os.kill(pid, signal.SIGKILL)
    stack.held(2)
    assert [len(attempt.keys) for attempt in stack.ledger.open_attempts(study)] == [6]
    hold.unlink()
    stack.assert_completes(study)
    assert stack.causes(study) == []


def test_a_bundle_that_fails_leaves_the_gpu_to_a_new_process(stack):
    stack.stop("train-1", "train-2")
    stack.serve("train-gpu-failing", FAULTY, **STACKED)
    wait_until_counted(stack)
    failure = stack.fault("raise", stack.models[1])
    study, hold, pid = stack.submit_and_hold(stack.models[0])
    hold.unlink()
    wait_for(lambda: not Path(f"/proc/{pid}").exists())
    failure.unlink()
    stack.assert_completes(study)
    assert stack.causes(study) == []


@pytest.mark.parametrize(("gone", "joining"), [("gpu", {}), ("train", STACKED)])
def test_jobs_queued_for_workers_that_are_gone_go_to_the_other_kind(stack, gone, joining):
    stack.stop("train-1", "train-2")
    wait_until_counted(stack)
    # A worker that has just died: it is still listed, and nothing takes its messages.
    dead = Heartbeat(name="dead", service="train", version=WORK_VERSION, narrowest_bundle=int(gone == "gpu"))
    study = stack.client.submit(stack.study)
    wait_for(lambda: stack.redis_state.send_heartbeat(dead) or stack.redis.llen(stack.redis_state.queue_name(gone)))
    stack.serve("train-joining", FAULTY, **joining)
    stack.assert_completes(study)


def test_a_service_that_insists_on_cuda_and_has_none_exits(stack):
    done = stack.command("serve", "train", EQUIPROG_DEVICE="cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no NVIDIA GPU" in done.stderr
