"""How often a sound score is left alone, and a faulty one repaired. These are seeded counts."""

import argparse
from collections import Counter

import numpy as np

from benchmarks.harness import print_table
from tests.helpers.simulated_scores import advised, observed_expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sound", type=int, default=200, help="studies of a score that is the true risk")
    parser.add_argument("--faulty", type=int, default=40, help="studies of one with -1.5 on the logit of a 15%% group")
    parser.add_argument("--seed", type=int, default=7000, help="the first")
    parser.add_argument("--sound-rows", type=int, default=3000, help="the faulty studies have 9,000")
    options, rows = parser.parse_args(), []
    for shift, count, size in (0, options.sound, options.sound_rows), (-1.5, options.faulty, 9000):
        advice, ratios = Counter[str](), []
        for seed in range(options.seed, options.seed + count):
            method, export = advised(size, seed, shift)
            advice[method] += 1
            if shift:
                ratios.append(observed_expected(export(), seed, shift))
        within = sum(0.9 <= ratio <= 1.1 for ratio in ratios)
        spread = f"{min(ratios):.3f} to {max(ratios):.3f}, mean {np.mean(ratios):.3f}" if ratios else ""
        rows.append([shift, count, ", ".join(f"{name} {n}" for name, n in advice.items()), within, spread])
    print_table(["Shift", "Studies", "Advice", "Observed/expected within 0.9 to 1.1", "Observed/expected"], rows)


if __name__ == "__main__":
    main()
