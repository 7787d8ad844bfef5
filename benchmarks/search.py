"""How often the search names a false rule or misses a planted one, and how it compares with its peers."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit, logit

import equiprog
from benchmarks.harness import print_table
from equiprog.pipeline.jobs import PreprocessJob, SearchJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.search import search
from equiprog.pipeline.workspace import Workspace
from equiprog.store.directory import DirectoryStore
from tests.helpers import simulated_searches as simulated
from tests.helpers.environment import REAL_DATA
from tests.helpers.simulated_searches import FAULTS, Planted, overlaps, planted, searched

SUPPORT2 = REAL_DATA / "support2" / "support2.csv"
SUPPORT2_COLUMNS = (
    "age sex dzgroup num.co edu income scoma race diabetes dementia ca meanbp wblc hrt resp temp pafi alb bili crea"
)
LARGE = {"rows": 100_000, "columns": 50}
INTERCEPTS = simulated.INTERCEPT, -1.0


def bent(cohort: Planted) -> Planted:
    """Every risk is wrong, in the same way for every group."""
    return cohort._replace(risk=cohort.risk**0.5 / 2)


def null_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    smaller = partial(planted, rows=4000, columns=10)
    cases: dict[str, Callable[[int], Planted]] = {
        "10,000 rows, 20 columns": planted,
        "The same, with rare events": partial(planted, intercept=-4.3),
        "4,000 rows, 10 columns, censoring weights": lambda seed: simulated.censored(smaller(seed), seed),
        "The same, survey weights": lambda seed: simulated.surveyed(smaller(seed), seed),
        "The same, 3 rows a patient": lambda seed: simulated.repeated(smaller(seed), seed, 3, 0.5),
        "1,000 patients with 20 rows each": lambda seed: simulated.repeated(smaller(seed, rows=1000), seed, 20, 0.6),
        "4,000 rows, all risks wrong alike": lambda seed: bent(smaller(seed)),
    }
    if SUPPORT2.exists():
        import pandas as pd  # the file's header lacks a name for its row numbers

        real = pl.from_pandas(pd.read_csv(SUPPORT2)[SUPPORT2_COLUMNS.split()])
        cases["20 columns of SUPPORT2"] = partial(planted, table=real)
    for name, make in cases.items():
        results = [(cohort.outcome.mean(), bool(searched(cohort))) for cohort in map(make, seeds(options, 200))]
        yield [name, f"{fmean(rate for rate, _ in results):.0%}", len(results), sum(found for _, found in results)]


def power_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    for intercept in INTERCEPTS:
        for name, fault in FAULTS.items():
            rates, named, right = [], 0, 0
            for cohort in (planted(seed, fault, intercept=intercept) for seed in seeds(options, 200)):
                found = searched(cohort)
                rates.append(cohort.outcome.mean())
                named += bool(found)
                right += any(overlaps(members, cohort.members) for _, members in found)
            yield [name, f"{fmean(rates):.0%}", len(rates), named, right]


def peer_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    """Each starts from a table in memory. Times are CPU seconds on one core."""
    warm_up = planted(0, FAULTS["noise"])
    equiprog.search(warm_up.table, "died", "risk", warm_up.features.columns)
    for name, fault in ({"none": None} | FAULTS).items():
        results: dict[str, list[tuple[float, bool, bool]]] = {"equiprog": []}
        for cohort in (planted(seed, fault, *options.shape) for seed in seeds(options, 3)):
            table, started = cohort.table, time.process_time()
            found = equiprog.search(table, "died", "risk", cohort.features.columns)["group"].to_list()
            seconds = time.process_time() - started
            right = any(overlaps(simulated.members_of(rule, table), cohort.members) for rule in found)
            results["equiprog"].append((seconds, bool(found), right))
            for peer in options.peers:
                results.setdefault(peer, []).append(run_peer(peer, cohort, options.peers_python))
        for tool, runs in results.items():
            times, named, right_ones = zip(*runs, strict=True)
            yield [name, tool, len(runs), f"{median(times):.2f}", sum(named), sum(right_ones)]


def run_peer(peer: str, cohort: Planted, python: str) -> tuple[float, bool, bool]:
    one_thread = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    with TemporaryDirectory() as folder:
        cohort.table.with_columns(planted=cohort.members).write_csv(path := Path(folder, "cohort.csv"))
        command = [python, "-I", str(Path(__file__).with_name("search_peers.py")), peer, str(path)]
        result = json.loads(subprocess.run(command, env=one_thread, stdout=subprocess.PIPE, check=True).stdout)
    return result["seconds"], bool(result["overlaps"]), max(result["overlaps"], default=0) >= 0.5


def share_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    """The search's job, run once more, against all of a default study on one worker."""
    for shape in {"rows": 10_000, "columns": 20}, LARGE:
        table = planted(options.first_seed, FAULTS["three conditions"], **shape).table.drop("risk")
        with TemporaryDirectory() as out:
            started = time.process_time()
            equiprog.run_study({"outcome": "died", "groups": ["flag3", "kind4"]}, out, data=table, workers=1)
            whole, folder = time.process_time() - started, ResultsFolder(Path(out))
            report, workspace = folder.job(), Workspace(DirectoryStore(folder.store))
            preprocess = PreprocessJob(checksum=report.checksum, settings=report.study.cohort_settings())
            steps = plan_study(report.study, preprocess, workspace.cohort(report.cohort)).steps
            started = time.process_time()
            search(next(step for step in steps if isinstance(step, SearchJob)), workspace)
            seconds = time.process_time() - started
        yield [
            f"{shape['rows']:,} × {shape['columns']}",
            f"{whole:.1f}",
            f"{seconds:.2f}",
            f"{seconds / (whole - seconds):.1%}",
        ]


def optimism_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    """A found rule's own recalibration, cross-validated on the patients that it was found on, and on new outcomes."""
    for rows in 5000, 10_000, 40_000:
        figures = []
        for seed in seeds(options, 60):
            cohort = planted(seed, FAULTS["doubled odds"], rows=rows, columns=10)
            for rule, members in searched(cohort)[:1]:
                if (rule.metric, rule.direction) == ("observed_expected", 1):
                    figures.append(gains(cohort, members))
        means = np.mean(figures, axis=0)
        yield [
            f"{rows:,}",
            len(figures),
            *(f"{value:.2f}" for value in means[:2]),
            *(f"{value:.3f}" for value in means[2:]),
        ]


def gains(cohort: Planted, members: np.ndarray) -> tuple[float, float, float, float]:
    """Observed/expected and the fall in log loss, each as seen and in truth."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    risk, outcome = cohort.risk[members], cohort.outcome[members]
    true = expit(logit(risk) + np.log(2) * cohort.members[members])
    repaired = cross_val_predict(LogisticRegression(), logit(risk)[:, None], outcome, cv=10, method="predict_proba")[
        :, 1
    ]
    if_event, if_none = np.log(repaired / risk), np.log((1 - repaired) / (1 - risk))
    seen, real = (float(np.mean(events * if_event + (1 - events) * if_none)) for events in (outcome, true))
    return outcome.sum() / risk.sum(), true.sum() / risk.sum(), seen, real


def seeds(options: argparse.Namespace, usual: int) -> range:
    return range(options.first_seed, options.first_seed + (options.cohorts or usual))


TABLES = {
    "null": (["No failing group", "Events", "Cohorts", "With a rule"], null_rows),
    "power": (["Planted", "Events", "Cohorts", "With a rule", "That overlaps by half"], power_rows),
    "optimism": (["Rows", "Rules", "O/E seen", "O/E true", "Gain in log loss seen", "Gain true"], optimism_rows),
    "share": (["Study", "CPU seconds", "Of the search", "Added"], share_rows),
    "peers": (["Planted", "Tool", "Cohorts", "CPU seconds", "With a rule", "That overlaps by half"], peer_rows),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--cohorts", type=int, help="for each row, in place of its usual number")
    parser.add_argument("--peers", nargs="*", default=[], choices=["pysubgroup", "pysubgroup-exhaustive", "sliceline"])
    parser.add_argument("--shape", type=int, nargs=2, default=list(LARGE.values()), help="rows and columns, for peers")
    parser.add_argument("--peers-python", default="python", help="of an environment that has pysubgroup and sliceline")
    arguments = parser.parse_args()
    for header, table_rows in (TABLES[name] for name in arguments.tables):
        print_table(header, table_rows(arguments))
