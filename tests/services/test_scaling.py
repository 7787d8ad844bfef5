"""What lets workers come and go, and studies take turns."""

import signal
import sys
import time
from pathlib import Path

import polars as pl
import pytest
import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from equiprog.cli.main import main
from equiprog.pipeline import costs
from equiprog_services import run_study, submit_study
from equiprog_services.coordinator.tracker import DIED
from tests.helpers.cluster import free_port, wait_for
from tests.helpers.environment import EQUIPROG

from .stack import FAULTY, STUDY, files_of


def scrape(port):
    text = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode()
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(sample.name, *map(sample.labels.get, sorted(sample.labels))): sample.value for sample in samples}


def test_the_backlog_counts_work_that_no_queue_holds_and_names_no_users_text(stack):
    port = free_port()
    stack.stop("coordinator", "train-1", "train-2")
    stack.serve("coordinator-watched", FAULTY, EQUIPROG_METRICS_PORT=str(port))
    stack.wait_for_services()
    study = stack.client.submit(stack.study.model_copy(update={"name": "private words"}))
    wait_for(lambda: "train" in stack.client.status(study).needs)
    stack.wait_for_tick()
    waiting = scrape(port)
    assert waiting["equiprog_jobs", "gpu", "train", "ready"] == len(stack.models) == 12
    samples = sum(stack.plan.experiments.values())
    expected = 12 * costs.PER_MODEL + samples * stack.plan.seconds_per_sample
    assert waiting["equiprog_job_seconds", "gpu", "train", "ready"] == pytest.approx(expected)
    assert (waiting["equiprog_workers", "cpu", "train"], waiting["equiprog_workers", "cpu", "evaluate"]) == (0, 1)
    assert waiting["equiprog_studies",] == 1

    # The last model kills its process, and the status says so while the first is still being trained.
    stack.fault("kill", stack.models[-1])
    hold = stack.fault("hold", stack.models[0])
    stack.serve("train-1", FAULTY)
    stack.serve("train-2", FAULTY)
    wait_for(lambda: stack.causes(study) == [DIED] * 3)
    stack.wait_for_tick()
    assert "a job of the train stage was killed 3 times" in stack.command("status").stdout
    running = scrape(port)
    assert running["equiprog_jobs", "cpu", "train", "running"] >= 1
    assert running["equiprog_failures_total", "killed", "cpu", "train"] == 3
    hold.unlink()
    stack.ended(study)
    stack.wait_for_tick()
    ended = scrape(port)
    assert not any(value for (name, *_), value in ended.items() if name.startswith(("equiprog_job", "equiprog_stud")))
    assert ended.keys() == waiting.keys()
    assert "private" not in str(running)


def test_a_worker_exits_when_idle_and_not_during_a_longer_job(stack):
    stack.stop("train-1", "train-2")
    study = stack.client.submit(stack.study)
    wait_for(lambda: "train" in stack.client.status(study).needs)
    stack.start("train-batch", [EQUIPROG, "serve", "train", "--exit-when-idle", 2])
    stack.assert_completes(study)
    assert stack.processes["train-batch"].wait(60) == 0
    assert "train" not in {worker.service for worker in stack.client.workers()}

    stack.client.delete(study)
    hold, study = stack.fault("hold", stack.models[0]), stack.client.submit(stack.study)
    wait_for(lambda: "train" in stack.client.status(study).needs)
    stack.start("train-held", [*FAULTY, "train", 2])
    stack.held()
    time.sleep(3)
    assert "Stopping" not in stack.log("train-held")
    hold.unlink()
    stack.assert_completes(study)


def test_a_worker_stopped_in_compiled_code_hands_back_at_once(stack):
    hold = stack.fault("hold", stack.models[5])
    hold.write_text("in compiled code")
    study = stack.client.submit(stack.study)
    stopped = stack.processes[stack.service_of(stack.held()[0])]
    hold.unlink()
    stopped.send_signal(signal.SIGTERM)
    stopped.wait(30)
    stack.assert_completes(study)
    assert stack.causes(study) == []


def test_a_small_study_passes_another_whose_long_jobs_hold_every_worker(stack, tmp_path):
    stack.stop("coordinator", "train-2")
    stack.serve("coordinator-slow", FAULTY, SECONDS_PER_MODEL="60")
    long, hold, _ = stack.submit_and_hold(stack.models[0])
    # The next coordinator finds the long job in the store, and gives the small study's models their true cost.
    stack.stop("coordinator-slow")
    stack.serve("coordinator", FAULTY)
    small = stack.client.submit(stack.study.model_copy(update={"seed": 1}))
    assert stack.ended(small).state == "done"
    assert [worker.service for worker in stack.client.workers()].count("train") == 1
    assert stack.client.status(long).state == "running"
    hold.unlink()
    stack.assert_completes(long)
    wait_for(lambda: not any(worker.short for worker in stack.redis_state.workers(helpers=True)))


def test_workers_whose_processes_are_spawned_do_their_jobs(stack):
    stack.stop("train-1", "train-2")
    stack.serve("train-spawned", FAULTY, SPAWN="1")
    study, hold, pid = stack.submit_and_hold()
    assert "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()
    hold.unlink()
    stack.assert_completes(study)


def test_serve_refuses_where_there_is_no_sigquit(monkeypatch, capsys):
    monkeypatch.delattr(signal, "SIGQUIT")
    assert main(["serve", "train"]) == 1
    assert "Docker Desktop or in WSL" in capsys.readouterr().err


def test_the_commands_that_submit_import_nothing_that_needs_sigquit(stack, tmp_path):
    program = "import signal, sys; del signal.SIGQUIT; from equiprog.cli.main import main; sys.exit(main())"
    stack.start("windows", [sys.executable, "-c", program, "submit", stack.study_file, "--out", tmp_path / "out"])
    assert stack.processes["windows"].wait(120) == 0, stack.log("windows")
    assert files_of(tmp_path / "out") == stack.undisturbed


def test_a_notebook_submits_a_frame_and_gets_what_run_study_gives(stack, tmp_path, monkeypatch):
    for name, value in stack.environment.items():
        monkeypatch.setenv(name, value)
    frame, study = pl.read_csv(stack.folder / "cohort.csv"), yaml.safe_load(STUDY)
    submitted, local = submit_study(study, tmp_path / "far", frame), run_study(study, tmp_path / "near", frame)
    assert submitted.summary == local.summary
    assert submitted.metrics.equals(local.metrics)
    assert files_of(submitted.folder) == files_of(local.folder)
