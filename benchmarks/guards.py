"""How often the guards stop a clean table, and how often they miss a planted fault.

python -m benchmarks.guards --seed 1000
"""

import argparse

import numpy as np

from equiprog.config.study import Study
from equiprog.errors import InputError
from tests.helpers.simulated_tables import FAULTS, SHAPES, Simulated, clean_table
from tests.helpers.study_reading import build_cohort


def refusal(simulated: Simulated) -> str:
    try:
        build_cohort(simulated.table, Study.model_validate({"data": "table.csv"} | simulated.keys).cohort_settings())
    except InputError as error:
        return str(error)
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--clean", type=int, default=200, help="clean tables")
    parser.add_argument("--faulty", type=int, default=50, help="tables for each fault")
    options, stopped = parser.parse_args(), 0
    for index in range(options.clean):
        shape = SHAPES[index % len(SHAPES)]
        if message := refusal(clean_table(np.random.default_rng([options.seed, index]), shape)):
            stopped += 1
            print(f"  Table {index} ({shape}): {message}")
    print(f"Clean tables stopped: {stopped} of {options.clean}")
    for number, (name, (shape, plant, words)) in enumerate(FAULTS.items(), 1):
        streams = (np.random.default_rng([options.seed, index, number]) for index in range(options.faulty))
        missed = sum(words not in refusal(plant(random, clean_table(random, shape))) for random in streams)
        print(f"Missed, {name}: {missed} of {options.faulty}")


if __name__ == "__main__":
    main()
