"""Whether an exported model behaves on fresh patients as its card says. These are seeded counts, not timings."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import equiprog
from benchmarks.harness import print_table
from equiprog.demo import simulate_cohort
from tests.helpers.cards import card_figures

TARGET, FRESH_ROWS = "group=different", 200_000
METHODS = {"original": [], "dp": [TARGET], "group-threshold": [TARGET], "crossfit": []}
STUDY = {"outcome": "died", "groups": ["group", "sex"], "targets": [TARGET], "explain": False, "min_cell": 0}
CHECKS = "Cohort's sensitivity", "Target's sensitivity", "Flag rate", "Target's O/E", "All that apply"


def compare(model: Path, fresh: pl.DataFrame) -> tuple[list[bool], list[float]]:
    """Whether each check holds; and the model's two sensitivities and flag rate less the card's, and its O/E."""
    rows = fresh.select("group", "died").hstack(equiprog.load_model(model).predict(fresh))
    target, passed, figures = rows.filter(group="different"), [], []
    for group, members in ("Everyone", rows), ("group: different", target):
        stated, low, high = card_figures(model, group)["Sensitivity"]
        sensitivity = members.filter(died=1)["flagged"].mean()
        passed.append(low <= sensitivity <= high)
        figures.append(sensitivity - stated)
    flag_rate = rows["flagged"].mean() - card_figures(model, "Everyone")["Flag rate"][0]
    ratio = target["died"].sum() / target["risk"].sum()
    return [*passed, abs(flag_rate) <= 0.02, 0.8 <= ratio <= 1.25], [*figures, flag_rate, ratio]


def cohort_results(seed: int, methods: list[str]) -> Iterator[tuple[list[bool], list[float]]]:
    fresh = simulate_cohort(FRESH_ROWS, seed + 1_000_000)
    with TemporaryDirectory() as folder:
        results, model = Path(folder, "results"), Path(folder, "model")
        equiprog.run_study(STUDY | {"methods": methods}, results, data=simulate_cohort(seed=seed), device="cpu")
        for method in methods:
            equiprog.export(results, model, method, METHODS[method])
            yield compare(model, fresh)


def summary(method: str, results: list[tuple[list[bool], list[float]]]) -> list[str]:
    passed, figures = (np.array(part) for part in zip(*results, strict=True))
    # The other two keep the original's risks, which nobody says are right for the target.
    checked = passed if method in ("dp", "crossfit") else passed[:, :3]
    means = (f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(figures.mean(0), figures.std(0), strict=True))
    counts = [f"{count} ({mean})" for count, mean in zip(passed.sum(axis=0), means, strict=True)]
    return [f"`{method}`", *counts, str(checked.all(axis=1).sum())]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS), help=f"any of: {', '.join(METHODS)}")
    parser.add_argument("--cohorts", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=6000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.cohorts)
    by_method = zip(*(list(cohort_results(seed, options.methods)) for seed in seeds), strict=True)
    print(
        f"Of {options.cohorts} cohorts, those that pass (the mean ± SD of the difference from the card, or of O/E).\n"
    )
    print_table(["Method", *CHECKS], map(summary, options.methods, map(list, by_method)))
