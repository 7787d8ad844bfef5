"""`status`, `submit` against `run`, and two train workers against one. All but `status` have two cores."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import start_up_row
from benchmarks.harness import PARITY, REPEATS, Context, Cost, Peer, Row, command_cost, on_cores, peak_bytes
from benchmarks.inputs import BRIEF, DP_ALONE, SMALL, STUDY
from tests.helpers.cluster import Cluster
from tests.helpers.environment import EQUIPROG
from tests.helpers.tables import support2_study, write_study


def submit_cost(cluster: Cluster, study: Path) -> Cost:
    """With nothing stored, from the start of the command to the results folder."""
    for status in cluster.client.statuses():
        cluster.client.delete(status.id)
    out = cluster.folder / "submitted"
    client = command_cost(EQUIPROG, "submit", study, "--out", out, environment=cluster.environment)
    job_processes = (
        int(pid)
        for process in cluster.processes.values()
        for children in Path(f"/proc/{process.pid}/task").glob("*/children")
        for pid in children.read_text().split()
    )
    return Cost(client.seconds, max([client.peak_bytes, *map(peak_bytes, job_processes)]))


def submit_row(cluster: Cluster, study: Path, label: str) -> Row:
    ours, out = submit_cost(cluster, study), cluster.folder / study.stem
    run = command_cost(EQUIPROG, "run", study, "--out", out)
    for name in "metrics.csv", "selection.csv":
        if (out / name).read_bytes() != (cluster.folder / "submitted" / name).read_bytes():
            raise RuntimeError(f"{name} differs between the runners.")
    return Row("`submit`, on two cores", label, ours, Peer(run.seconds, "`run`, which does the same jobs"), PARITY)


def service_rows(context: Context) -> Iterator[Row]:
    folder = context.folder
    small = SMALL.study(folder)  # while on one core, since polars sizes its thread pool at its first use
    with on_cores(2), Cluster(folder) as cluster:
        for name in "coordinator", "preprocess", "train", "train-second", "evaluate", "explain":
            cluster.serve(name)
        cluster.wait_for_services()
        # Compiles the kernels, and leaves the services as they are after their first study.
        submit_cost(cluster, write_study(folder / "first.yaml", STUDY | BRIEF))
        with on_cores(1):
            status = command_cost(EQUIPROG, "status", repeats=REPEATS, environment=cluster.environment)
            yield start_up_row("`status`", "one study", status)
        yield submit_row(cluster, small, str(SMALL))

        study = support2_study(folder, **DP_ALONE, **(BRIEF if context.scale < 1 else {}))
        two = submit_row(cluster, study, "SUPPORT2; DP alone")
        yield two
        cluster.stop("train-second")
        cluster.wait_for_services()
        yield Row("two train workers", two.input, two.ours, Peer(submit_cost(cluster, study).seconds, "one"), goal=1.8)


BENCHMARKS = {"services": service_rows}
