"""Choosing a device, cutting bundles, and whole studies through the stacked trainer on CPU tensors."""

import json
import subprocess
import sys
from collections import Counter

import polars as pl
import pytest
import torch

from equiprog.cli.main import main
from equiprog.config.study_file import load_study
from equiprog.data.inputs.table import TableInputs
from equiprog.demo import simulate_cohort
from equiprog.models.gpu.stack import Stack
from equiprog.models.gpu.training import train_together
from equiprog.models.trained import FitManifest
from equiprog.pipeline import devices, local
from equiprog.pipeline.jobs import PreprocessJob, result_keys
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.schedule import Cost, Schedule, WorkerCapacity
from equiprog.pipeline.stages import train
from equiprog.pipeline.stages.preprocess import read_cohort
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore
from equiprog_services import run_study
from tests.helpers.simulated_series import write_hourly_study

TABLE = simulate_cohort(600)


@pytest.fixture
def study(write_study, tmp_path):
    return write_study(tmp_path, TABLE, targets=["sex=female"], units=[1, 2, 3])


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("equiprog.pipeline.stages.report.render_files", lambda *_: {})


def models(out):
    store = DirectoryStore(out / "private/store")
    return {key: artifacts.load(store, key, FitManifest) for key in store.keys("data") if "/models/" in key}


def trained_on(out):
    return Counter((manifest.kind, manifest.device) for manifest, _ in models(out).values() if not manifest.refusal)


def assert_same_models(out, reference):
    ours, expected = models(out), models(reference)
    assert ours.keys() == expected.keys()
    for key, (manifest, arrays) in expected.items():
        assert (ours[key][0].epoch, ours[key][0].refusal) == (manifest.epoch, manifest.refusal)
        assert ours[key][1].keys() == arrays.keys()
        for name, array in arrays.items():
            assert ours[key][1][name].dtype == array.dtype
            assert name in ("scores", "risks") or ours[key][1][name] == pytest.approx(array, abs=1e-3)


def test_a_study_on_the_stacked_trainer_gives_the_kernels_models_and_metrics(write_study, tmp_path):
    study = write_study(tmp_path, TABLE, targets=["sex=female"], methods=["dp", "dp-smote", "reweight", "crossfit"])
    expected = run_study(study, tmp_path / "cpu", device="cpu").metrics
    out = tmp_path / "out"
    assert main(["run", str(study), "--out", str(out), "--device=stacked-cpu", "--workers=2"]) == 0
    assert trained_on(out) == {("mlp", "stacked-cpu"): 3 * (4 + 5), ("lightgbm", "cpu"): 3 * 5}
    assert json.loads((out / "run.json").read_text())["devices"][1:] == ["stacked-cpu"]
    assert_same_models(out, tmp_path / "cpu")
    found = pl.read_csv(out / "private/metrics.csv", infer_schema_length=None)["value"]
    assert found.to_numpy() == pytest.approx(expected["value"].to_numpy(), abs=0.01, nan_ok=True)


def test_an_hourly_study_runs_stacked_and_keeps_a_methods_refusal(tmp_path, no_report):
    run_study(write_hourly_study(tmp_path, stays=60, explain=False), tmp_path / "out", device="stacked-cpu")
    assert set(trained_on(tmp_path / "out")) == {("lstm", "stacked-cpu")}
    assert any(manifest.refusal for manifest, _ in models(tmp_path / "out").values())


@pytest.mark.parametrize(
    ("error", "fitting", "widths", "device"),
    [
        (torch.OutOfMemoryError("Tried to allocate 2.00 GiB"), 2, [9, 4, 2, 2, 2, 2, 1], "stacked-cpu"),
        (RuntimeError("CUDA error: out of memory"), 0, [9, 4, 2, 1], "cpu"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), 4, [9, 4, 4, 1], "stacked-cpu"),
    ],
)
def test_a_stack_halves_until_it_fits(error, fitting, widths, device, study, tmp_path, no_report, monkeypatch):
    tried, train = [], Stack.train

    def train_within_memory(stack, order):
        # In the second epoch, once the random streams have been drawn from.
        if stack._steps_taken.any() and order.items.any():
            tried.append(len(order.items))
            if len(order.items) > fitting:
                raise error
        train(stack, order)

    monkeypatch.setattr(Stack, "train", train_within_memory)
    run_study(study, tmp_path / "out", device="stacked-cpu")
    run_study(study, tmp_path / "cpu", device="cpu")
    assert tried == widths
    assert trained_on(tmp_path / "out") == {("mlp", device): 9}
    assert_same_models(tmp_path / "out", tmp_path / "cpu")


def test_any_other_failure_of_the_device_says_how_to_go_on(study, tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise RuntimeError("CUDA error: unspecified launch failure\nPages of advice")

    monkeypatch.setattr(Stack, "train", fail)
    assert main(["run", str(study), "--out", str(tmp_path / "out"), "--device=stacked-cpu", "--workers=1"]) == 1
    assert capsys.readouterr().err.endswith("launch failure. `--device cpu` goes on without it.\n")


@pytest.fixture
def widths(monkeypatch, no_report):
    """Of the stacks that are taught."""
    seen, train_stack = [], train_together
    monkeypatch.setattr(
        "equiprog.models.gpu.training.train_together", lambda *given: (seen.append(len(given[0])), train_stack(*given))
    )
    return seen


@pytest.mark.parametrize(("hidden", "room"), [([4], 100_000), ([100, 100], 1_000_000)])
def test_a_stack_ends_where_its_rows_or_weights_fill_the_host(hidden, room, write_study, tmp_path, widths, monkeypatch):
    study = write_study(tmp_path, TABLE, targets=["sex=female"], units=[1, 2, 3], model={"hidden": hidden, "epochs": 1})
    monkeypatch.setattr(train, "STACK_BYTES", room)
    run_study(study, tmp_path / "out", device="stacked-cpu")
    assert sum(widths) == 9 > max(widths) > 1


@pytest.mark.parametrize("hourly", [False, True])
def test_huge_tables_and_summaries_allow_a_stack_one_folds_models(hourly, study, tmp_path, widths, monkeypatch):
    if hourly:
        settings = {"model": {"kind": "mlp", "epochs": 1}, "protocol": {"folds": 3}}
        study = write_hourly_study(tmp_path, stays=60, explain=False, **settings)
    size = train.bytes_of
    monkeypatch.setattr(train, "bytes_of", lambda holder: 2**32 if isinstance(holder, TableInputs) else size(holder))
    run_study(study, tmp_path / "out", device="stacked-cpu")
    assert len(widths) > 1
    assert widths[0] > 1


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(devices, "_has_gpu", lambda: True)
    monkeypatch.setattr(devices, "PROBE", "print('Pretended 9000')")


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("_has_gpu", lambda: False, "no NVIDIA GPU"),
        ("find_spec", lambda _: None, "pip install '.[gpu]'"),
        ("PROBE", "raise AssertionError('Torch not compiled with CUDA enabled')", "not compiled with CUDA"),
        (
            "PROBE",
            r"raise OSError('CUDA error: no kernel image\nSearch for cudaErrorNoKernel')",
            "GPU: CUDA error: no kernel image. See",
        ),
    ],
)
def test_cuda_that_cannot_be_used_is_refused_or_passed_over(
    name, value, words, gpu, study, monkeypatch, capsys, caplog
):
    monkeypatch.setattr(devices, name, value)
    assert main(["run", str(study), "--out", str(out := study.with_name("out")), "--device", "cuda"]) == 2
    assert words in capsys.readouterr().err
    assert not out.exists()
    assert devices.find_device("auto") is None
    assert (words in caplog.text) == (name != "_has_gpu")


@pytest.mark.parametrize(("start", "count"), [(0, 3), (100, 0), (None, 0)])
def test_gpus_are_counted_by_the_driver(start, count, monkeypatch):
    """A driver that starts and has three, one that finds no device, and none."""
    driver = f"""
import ctypes, types
def load(name):
    if {start} is None:
        raise OSError(name)
    return types.SimpleNamespace(cuInit=lambda _: {start}, cuDeviceGetCount=lambda to: setattr(to._obj, "value", 3))
ctypes.CDLL = load
"""
    monkeypatch.setattr(devices, "COUNT", driver + devices.COUNT)
    assert devices.gpu_count() == count


@pytest.mark.parametrize(("worth", "narrowest", "stacked"), [(30, 2, False), (0, 10, False), (0, 9, True)])
def test_auto_gives_a_gpu_only_a_long_study_with_a_wide_bundle(
    worth, narrowest, stacked, gpu, study, tmp_path, no_report, monkeypatch
):
    train_stack = train_together
    monkeypatch.setattr(
        "equiprog.models.gpu.training.train_together", lambda runs, _, finish: train_stack(runs, "cpu", finish)
    )
    monkeypatch.setattr(local, "WORTH_A_GPU", worth)
    monkeypatch.setattr(devices, "NARROWEST_STACK", narrowest)
    run_study(study, out := tmp_path / "out")
    assert json.loads((out / "run.json").read_text())["devices"][1:] == ["cuda (Pretended 9000)"] * stacked
    assert trained_on(out) == {("mlp", "cuda (Pretended 9000)" if stacked else "cpu"): 9}


def test_without_a_gpu_torch_is_never_imported(study, tmp_path):
    program = (
        "import sys; from equiprog_services import run_study; from equiprog.pipeline import local;"
        "local.WORTH_A_GPU = 0; sys.modules['torch'] = None; run_study(*sys.argv[1:])"
    )
    command = ["env", "CUDA_VISIBLE_DEVICES=", sys.executable, "-c", program, study, tmp_path / "out"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


@pytest.fixture
def schedule(write_study, tmp_path):
    """Of two shapes of network, each with 10 × (1 + 9 + 5) models, and 10 × 5 of LightGBM."""
    grid = {"model": {"hidden": [[4], [5]]}, "protocol": {"folds": 10}, "units": list(range(1, 11))}
    study = load_study(write_study(tmp_path, TABLE, targets=["sex=female"], methods=["dp", "crossfit"], **grid))
    job = PreprocessJob.of(content := study.data.path.read_bytes(), study)
    plan = plan_study(study, job, read_cohort(content, job.settings))
    return Schedule([Cost(experiment, 1) for experiment in plan.experiments], [])


def test_gpus_get_their_share_of_one_shape_from_many_folds_and_cores_the_trees_first(schedule):
    capacity = WorkerCapacity(cores=8, gpus=2, narrowest=16)
    jobs = [capacity.take(schedule, "train", for_gpu=True) for _ in range(2)]
    for bundle in jobs:
        assert bundle.stacked
        assert len(bundle.experiments) == 300 * 4 / (2 * 4 + 8)
        assert (
            len({model.model for model in bundle.experiments}) == 1 < len({model.fold for model in bundle.experiments})
        )
    jobs += iter(lambda: capacity.take(schedule, "train"), None)
    assert [model.model.kind for job in jobs[2:] for model in job.experiments] == ["lightgbm"] * 50 + ["mlp"] * 150
    assert len({key for job in jobs for key in result_keys(job)}) == 350


@pytest.mark.parametrize(("gpu_seconds", "width"), [(2.5, 100), (20, 23), (40, None), (200, None)])
def test_a_gpus_share_follows_its_measured_pace(schedule, gpu_seconds, width):
    """A core takes 0.5 s a network. With 100 in 2.5 s a GPU is 20 cores, and gets 20 / (20 + 20) of the 200 left."""
    networks = [schedule.take_bundle(1 / 6, 16) for _ in range(2)]
    keys = [key for bundle in networks for key in result_keys(bundle)]
    schedule.time_job(keys, True, gpu_seconds)
    schedule.time_job(keys[:1], False, 0.5)
    schedule.record(keys)
    job = WorkerCapacity(cores=20, gpus=1, narrowest=16).take(schedule, "train", for_gpu=True)
    assert (len(job.experiments) if job.stacked else None) == width


def test_a_helper_that_outlives_the_last_worker_can_be_given_a_job(schedule):
    assert WorkerCapacity(cores=0).take(schedule, "train").experiments


def test_bundles_that_fail_halve_until_the_kernel_takes_over(schedule):
    widths = []
    while (job := WorkerCapacity(0, 1, 16).take(schedule, "train", for_gpu=True)).stacked:
        widths.append(len(job.experiments))
        schedule.halve_bundles(widths[-1])
        schedule.release(result_keys(job))
    assert widths == [150, 75, 37, 18]
