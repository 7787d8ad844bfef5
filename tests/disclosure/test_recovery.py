"""Trying to work small counts out of the tables of random studies and audits."""

import io
from itertools import pairwise, product

import numpy as np
import polars as pl

from equiprog import audit
from equiprog.config.study import Study
from equiprog.data.groups import ROUTED, Group
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.results import Evaluation, Predictions, score_groups
from equiprog.evaluation.verdicts import Judgement, compare
from equiprog.report import tables
from equiprog.results import StudyResults
from equiprog.spreadsheets import to_csv
from tests.helpers.recovery import RATES, Reader
from tests.helpers.simulated_studies import Trial
from tests.helpers.study_reading import build_cohort

TARGET = Group.of(("race", "b"))


def random_table(seed):
    """Two scores that differ a little, and few groups, since those leave a small count the least room."""
    random = np.random.default_rng(seed)
    rows, races = int(random.choice([300, 600, 1200])), random.integers(2, 5)
    shares = np.array([1, random.uniform(0.05, 0.5), *random.uniform(0.01, 0.2, 2)])[:races]
    race, died = random.choice(races, rows, p=shares / shares.sum()), random.random(rows) < random.uniform(0.1, 0.4)
    # The second attribute has the races inside it, or cuts across them.
    other = race % 2 if seed % 3 == 0 else random.random(rows) < random.uniform(0.05, 0.5)
    old = random.normal(size=rows) + random.uniform(0.5, 2) * died - 0.8
    new = old + random.normal(size=rows) * random.choice([0.1, 0.4])
    columns = {"race": np.array(list("abcd"))[race], "other": np.where(other, "x", "y"), "died": died.astype(int)}
    return pl.DataFrame(columns | {"old": 1 / (1 + np.exp(-old)), "new": 1 / (1 + np.exp(-new))})


def audited(table):
    found = audit(table, "died", ["old", "new"], ["race", "other"], threshold=0.5)
    return found._results, {(name, ""): table[name].to_numpy() >= 0.5 for name in ("old", "new")}


def simulated(table):
    """The scores stand in for the original and for DP, in the real evaluation."""
    study = Study(data="cohort.csv", outcome="died", groups=["race", "other"], protocol={"folds": 3}, methods=["dp"])
    cohort, old, new = build_cohort(table, study), table["old"].to_numpy(), table["new"].to_numpy()
    risks = {
        ("original", ""): old,
        ("dp", TARGET.name): new,
        ("dp", ROUTED): np.where(cohort.members(TARGET), new, old),
    }
    rows, evaluations, samples = np.argsort(cohort.part, kind="stable"), [], []
    for (method, target), risk in risks.items():
        tested = Predictions(rows, cohort.part[rows], risk[rows], risk[rows], risk[rows] >= 0.5)
        metrics = score_groups(cohort, tested, cohort.audited_groups(()), 0.5)
        evaluations.append(Evaluation(method=method, target=target, metrics=metrics))
        samples.append(tested.sample(cohort, 0.5).take(cohort.members(TARGET)[rows]))
    judgement = Judgement(method="dp", targets=[compare(TARGET, *samples[:2], every_metric=False)])
    results = StudyResults(study, cohort, [TARGET], evaluations, judgements=[judgement])
    return results, {key: risk >= 0.5 for key, risk in risks.items()}


def trained(table):
    """A whole study, whose target has fewer events than there are folds."""
    rare = pl.col("died").cum_sum().is_between(1, table.height // 300 + 2)
    table = table.with_columns(other=pl.when(rare).then(pl.lit("z")).otherwise("other"))
    settings = {"groups": ["race", "other"], "targets": [TARGET.name, "other=z"], "protocol": {"folds": 7}}
    trial = Trial(table, model="logistic", methods=["group-threshold"], **settings)
    results, flags = trial.results(), {}
    for key in trial.trained().report.evaluations:
        evaluation, tested = trial.workspace.evaluation(key)
        flags[evaluation.method, evaluation.target] = tested.flagged[np.argsort(tested.row)]
    return results, flags


def written(disclosed):
    writers = [tables.comparisons] if disclosed.scores else [tables.verdicts, tables.selection]
    files = {write.__name__: io.BytesIO(to_csv(write(disclosed))) for write in (tables.metrics, *writers)}
    return {name: pl.read_csv(file, infer_schema_length=None) for name, file in files.items()}


def reader(results, flags, rounded):
    members = {
        (group.attribute, group.label): results.cohort.members(group) for group in results.cohort.audited_groups(())
    }
    return Reader(results.cohort.outcome, members, flags, rounded)


def recovered(seed):
    results, flags = (trained if seed % 50 == 1 else simulated if seed % 2 else audited)(random_table(seed))
    shared = DisclosedResults(results, shareable=True)
    non_events = {(group.attribute, group.label): cell.non_events for group, cell in shared.original.items()}
    return reader(results, flags, rounded=True).read(written(shared), non_events).recovered()


def test_no_small_count_is_left_one_value():
    found = {seed: recovered(seed) for seed in range(200)}
    assert {seed: names for seed, (names, _) in found.items() if names} == {}
    assert sum(small for _, small in found.values()) > 3000


def recovered_between_thresholds(seed):
    """The reader takes each threshold for a model, and knows that a higher one flags only some of a lower one's."""
    table = random_table(seed).with_columns(pl.col("old").round(3))
    results = audit(table, "died", "old", ["race", "other"], threshold=0.5, search=False)._results
    shared = DisclosedResults(results, shareable=True)
    by_threshold = next(iter(shared.by_threshold.values()))
    flags = {at: table["old"].to_numpy() >= at for at in by_threshold}
    non_events = {(group.attribute, group.label): cell.non_events for group, cell in shared.original.items()}
    found = reader(results, flags | {(shared.baseline, ""): flags[0.5]}, rounded=True)
    found.read({"metrics": written(shared)["metrics"]}, non_events)
    for at, cells in by_threshold.items():
        for (group, cell), (event, metric) in product(cells.items(), RATES.items()):
            ends = dict(zip(("at_least", "at_most"), cell.bounds.get(metric, (None, None)), strict=True))
            found._read_rate(at, (group.attribute, group.label), event, {"value": cell.values[metric]} | ends)
    for (lower, higher), group, event in product(pairwise(by_threshold), found.members, RATES):
        found.counts[group, event, lower, "between"] = found.count(group, event, lower) - found.count(
            group, event, higher
        )
    for (lower, higher), (code, rows) in product(pairwise(by_threshold), enumerate(found.atoms)):
        first, second = (found._in_atom(code, {flags[at][rows].tobytes()}) for at in (lower, higher))
        found.know(first - second, 0)
    return found.recovered()


def test_no_small_count_between_two_thresholds_is_left_one_value():
    found = {seed: recovered_between_thresholds(seed) for seed in range(6)}
    assert {seed: names for seed, (names, _) in found.items() if names} == {}
    assert sum(small for _, small in found.values()) > 300


def test_the_same_reader_recovers_counts_from_what_0_1_0_shared():
    """Exact figures of the large groups, their paired intervals, and every fold's note."""
    large = pl.col("attribute") == "all"
    names = []
    for seed in range(0, 10, 2):
        results, flags = audited(random_table(seed))
        files = written(DisclosedResults(results, shareable=False))
        files["comparisons"] = files["comparisons"].filter(large)
        names += reader(results, flags, rounded=False).read(files).recovered()[0]
    assert "changed sides" in {name[-1] for name in names}

    results, flags = trained(random_table(1))
    files = written(DisclosedResults(results, shareable=False))
    files["metrics"] = files["metrics"].with_columns(pl.when(large).then(pl.col("value", "n", "events")))
    del files["verdicts"]
    assert ((("other", "z"), True)) in reader(results, flags, rounded=False).read(files).recovered()[0]
    del files["selection"]
    assert reader(results, flags, rounded=False).read(files).recovered()[0] == []
