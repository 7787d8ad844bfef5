"""How often the pooled sensitivity's intervals hold the truth, where sites differ by known amounts."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import expit

from benchmarks.harness import print_table
from equiprog.evaluation.intervals import wilson
from equiprog.evaluation.sites import LOGIT, pool

RUNS, SEED, MEAN_LOGIT = 1000, 5000, 1.0


def rows() -> Iterator[list[object]]:
    """Sites have from 10 to 300 events."""
    for sites, spread in product((3, 5, 20, 100), (0.15, 0.5)):
        random, held = np.random.default_rng([SEED, sites]), np.zeros(2)
        for _ in range(RUNS):
            new, *true = expit(random.normal(MEAN_LOGIT, spread, 1 + sites))
            events = np.exp(random.uniform(np.log(10), np.log(300), sites)).round().astype(int)
            found = pool(list(map(wilson, random.binomial(events, true) / events, events)), LOGIT)
            held += (
                found.mean.low <= expit(MEAN_LOGIT) <= found.mean.high,
                found.predicted[0] <= new <= found.predicted[1],
            )
        yield [sites, spread, *(f"{count / RUNS:.0%}" for count in held)]


if __name__ == "__main__":
    print_table(["Sites", "True SD of the logit", "Mean within its interval", "New site within its"], rows())
