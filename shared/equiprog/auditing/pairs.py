"""Several scores of the same patients, compared in pairs."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.evaluation.intervals import paired_changes
from equiprog.evaluation.sample import Sample, measure
from equiprog.results import ScorePair


def compare_scores(cohort: Cohort, samples: Mapping[str, Sample], groups: Sequence[Group]) -> list[ScorePair]:
    pairs = [ScorePair(*names, {}) for names in combinations(samples, 2)]
    for group in groups if pairs else ():
        replicates = {name: measure(sample.take(cohort.members(group)))[0] for name, sample in samples.items()}
        for pair in pairs:
            pair.changes[group] = paired_changes(replicates[pair.first], replicates[pair.second])
    return pairs
