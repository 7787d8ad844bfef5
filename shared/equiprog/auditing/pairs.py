"""Several scores of the same patients, compared in pairs."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.evaluation.intervals import Estimate, paired_changes
from equiprog.evaluation.sample import Sample, measure


class Pair(NamedTuple):
    first: str
    second: str
    changes: dict[Group, dict[str, Estimate]]  # the second's metrics less the first's


def compare_scores(cohort: Cohort, samples: Mapping[str, Sample], groups: Sequence[Group]) -> list[Pair]:
    pairs = [Pair(*names, {}) for names in combinations(samples, 2)]
    for group in groups if pairs else ():
        drawn = {name: measure(own.take(cohort.members(group)))[0] for name, own in samples.items()}
        for pair in pairs:
            pair.changes[group] = paired_changes(drawn[pair.first], drawn[pair.second])
    return pairs
