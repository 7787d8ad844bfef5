"""Runs pysubgroup or SliceLine on saved cohorts. They need an older NumPy, so this imports nothing of the project's.

python search_peers.py PEER FILE... prints a JSON line for each file: the CPU seconds, and the best groups' overlaps.
"""

import json
import resource
import sys
import time

import numpy as np
import pandas as pd

DEPTH, KEPT, FEWEST = 3, 5, 30
MOST_BYTES = 12 * 10**9  # SliceLine's tables of rows × slices can outgrow any machine


def with_pysubgroup(
    features: pd.DataFrame, outcome: np.ndarray, risk: np.ndarray, exhaustive: bool
) -> list[np.ndarray]:
    """The mean residual, times the root of the group's size. It gets cuts on either side, as equiprog does."""
    import pysubgroup as ps

    selectors = ps.create_selectors(features, nbins=5, intervals_only=False)
    table, target = features.assign(residual=outcome - risk), ps.NumericTarget("residual")
    limits = {"result_set_size": KEPT, "depth": DEPTH, "constraints": [ps.MinSupportConstraint(FEWEST)]}
    task = ps.SubgroupDiscoveryTask(table, target, selectors, ps.StandardQFNumeric(0.5), **limits)
    found = (ps.DFS() if exhaustive else ps.BeamSearch()).execute(task)
    return [group.covers(features) for _, group in found.to_descriptions()]


def with_sliceline(features: pd.DataFrame, outcome: np.ndarray, risk: np.ndarray) -> list[np.ndarray]:
    """Log loss, on numbers cut into fifths. Its default alpha of 0.6 favours large groups, so it gets 0.95."""
    from sliceline import Slicefinder

    cut = {
        name: pd.qcut(cells, 5, labels=False, duplicates="drop")
        for name, cells in features.select_dtypes("number").items()
    }
    binned = np.column_stack(
        [pd.factorize(cells, use_na_sentinel=False)[0] for _, cells in features.assign(**cut).items()]
    )
    finder = Slicefinder(alpha=0.95, k=KEPT, max_l=DEPTH, min_sup=len(features) // 40, verbose=False)
    finder.fit(binned, -np.log(np.where(outcome, risk, 1 - risk)))
    return list(finder.transform(binned).T.astype(bool)) if len(finder.top_slices_) else []


PEERS = {
    "pysubgroup": lambda *cohort: with_pysubgroup(*cohort, exhaustive=False),
    "pysubgroup-exhaustive": lambda *cohort: with_pysubgroup(*cohort, exhaustive=True),
    "sliceline": with_sliceline,
}

if __name__ == "__main__":
    import pysubgroup  # noqa: F401  # so that no import is timed
    import sliceline  # noqa: F401

    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    for path in sys.argv[2:]:
        cohort = pd.read_csv(path)
        outcome, risk, truth = (cohort.pop(name).to_numpy() for name in ("died", "risk", "planted"))
        started = time.process_time()
        groups = PEERS[sys.argv[1]](cohort, outcome, risk)
        seconds = time.process_time() - started
        overlaps = [float((group & truth).sum() / (group | truth).sum()) for group in groups]
        print(json.dumps({"seconds": seconds, "overlaps": overlaps}), flush=True)
