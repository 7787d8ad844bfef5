"""`status`, `submit` against `run`, and two train workers against one. All but `status` have two cores."""

from collections.abc import Iterator
from pathlib import Path

from equiprog.pipeline.jobs import SERVICES
from measuring import REPEATS, Cost, Failed, command_cost, on_cores, peak_bytes
from rows import LEVEL, Row, Setting
from shapes import BRIEF, SMALL
from start_up import against_pandas
from tests.helpers.cluster import Cluster
from tests.helpers.environment import EQUIPROG
from tests.helpers.tables import support2_study


def submitted(cluster: Cluster, study: Path) -> Cost:
    """With nothing stored, from the start of the command to the results folder."""
    for status in cluster.client.statuses():
        cluster.client.delete(status.id)
    out = cluster.folder / "submitted"
    client = command_cost(EQUIPROG, "submit", study, "--out", out, environment=cluster.environment)
    jobs = (
        int(pid)
        for process in cluster.processes.values()
        for children in Path(f"/proc/{process.pid}/task").glob("*/children")
        for pid in children.read_text().split()
    )
    return Cost(client.seconds, max([client.peak_bytes, *map(peak_bytes, jobs)]))


def against_run(cluster: Cluster, study: Path, given: str) -> Row:
    ours, out = submitted(cluster, study), cluster.folder / study.stem
    run = command_cost(EQUIPROG, "run", study, "--out", out)
    for name in "metrics.csv", "selection.csv":
        if (out / name).read_bytes() != (cluster.folder / "submitted" / name).read_bytes():
            raise Failed(f"{name} differs between the runners.")
    return Row("`submit`, on two cores", given, ours, "`run`, which does the same jobs", run.seconds, LEVEL)


def service_rows(setting: Setting) -> Iterator[Row]:
    with on_cores(2), Cluster(setting.folder) as cluster:
        for name in *SERVICES, "train-second":
            cluster.serve(name)
        cluster.wait_for_services()
        # Compiles the kernels, and leaves the services as they are after their first study.
        submitted(cluster, SMALL.study(setting.folder, **BRIEF))
        with on_cores(1):
            status = command_cost(EQUIPROG, "status", repeats=REPEATS, environment=cluster.environment)
            yield against_pandas("`status`", "one study", status)
        yield against_run(cluster, SMALL.study(setting.folder), str(SMALL))

        study = support2_study(setting.folder, methods=["dp"], explain=False, **(BRIEF if setting.scale < 1 else {}))
        yield (two := against_run(cluster, study, "SUPPORT2; DP alone"))
        cluster.stop("train-second")
        cluster.wait_for_services()
        yield Row("two train workers", two.input, two.ours, "one", submitted(cluster, study).seconds, goal=1.8)


SUPPLIERS = {"services": service_rows}
