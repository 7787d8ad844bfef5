"""Trying to work small counts out of the shareable tables, as a reader with some algebra would."""

import io
from itertools import product

import numpy as np
import polars as pl
import pytest

from equiprog import audit
from equiprog.cli.main import main
from equiprog.config.study import Study
from equiprog.data.groups import OWN, ROUTED, Group
from equiprog.demo import simulate_cohort
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.results import Evaluation, Predictions, score_groups
from equiprog.report import tables
from equiprog.results import StudyResults
from equiprog.spreadsheets import to_csv

# In the order of a confusion table: cleared, falsely flagged, missed, caught.
KINDS = list(product((False, True), repeat=2))
# Each of these metrics is a ratio of sums of those four, so its value is a linear equation in them.
RATIOS = {
    "recall_c1": ([0, 0, 0, 1], [0, 0, 1, 1]),
    "recall_c0": ([1, 0, 0, 0], [1, 1, 0, 0]),
    "precision_c1": ([0, 0, 0, 1], [0, 1, 0, 1]),
    "precision_c0": ([1, 0, 0, 0], [1, 0, 1, 0]),
    "f1_c1": ([0, 0, 0, 2], [0, 1, 1, 2]),
    "f1_c0": ([2, 0, 0, 0], [2, 1, 1, 0]),
    "accuracy": ([1, 0, 0, 1], [1, 1, 1, 1]),
    "flag_rate": ([0, 1, 0, 1], [1, 1, 1, 1]),
}
COUNTS = np.vstack([np.eye(4), [[0, 0, 1, 1], [1, 1, 0, 0], [1, 1, 1, 1]]])
TARGETS = Group.of(("race", "c")), Group.of(("age", "old"))


def solvable_small_counts(cohort, flags, shared):
    """The counts of 1 to 10 that the shared figures fix, for a reader who also knows whose flags are alike.

    The unknowns are, for each combination of groups and each outcome, its rows and how many of them each distinct
    set of flags catches. Where two methods flag the same rows of a combination, they share the unknown.
    """
    atom = np.unique(np.vstack([cohort.group_codes, cohort.outcome]), axis=1, return_inverse=True)[1].ravel()
    atoms, unknowns = [atom == code for code in range(atom.max() + 1)], {}
    places = {
        name: [unknowns.setdefault((code, flagged[rows].tobytes()), len(unknowns)) for code, rows in enumerate(atoms)]
        for name, flagged in flags.items()
    }
    groups = {(group.attribute, group.label): cohort.members(group) for group in cohort.audited_groups(())}
    equations, small = [], []
    for (method, target, *group), lines in shared.group_by("method", "target", "attribute", "group"):
        name, members = (method, target or ""), groups[tuple(group)]
        table = np.zeros((4, len(unknowns) + len(atoms)))
        for code, rows in enumerate(atoms):
            if members[rows][0]:
                unflagged, flagged = table[2 * cohort.outcome[rows][0] :][:2]
                flagged[places[name][code]], unflagged[places[name][code]], unflagged[len(unknowns) + code] = 1, -1, 1
        truth = [(members & (cohort.outcome == event) & (flags[name] == flag)).sum() for event, flag in KINDS]
        small += [(name, group, count, count @ table) for count in COUNTS if 1 <= count @ truth <= 10]
        equations += [COUNTS[at] @ table for at, column in ((4, "events"), (6, "n")) if lines[column].count()]
        for metric, value in lines.select("metric", "value").drop_nulls().rows():
            if metric in RATIOS:
                above, below = map(np.array, RATIOS[metric])
                # At worst, a rounded value is as good as the exact one.
                exact = (above @ truth) / (below @ truth)
                assert value == pytest.approx(exact, abs=0.0051)
                equations.append((above - exact * below) @ table)
            # These mix all four counts, so they are taken to give all four away.
            elif metric in ("balanced_accuracy", "mcc", "net_benefit"):
                equations += list(table)
    known = np.array(equations).reshape(-1, table.shape[1])
    projection = np.linalg.pinv(gram := known.T @ known, rtol=1e-11, hermitian=True) @ gram
    return [count[:3] for count in small if np.allclose(projection @ count[3], count[3], atol=1e-6)], len(small)


def simulated_study(cohort_of, seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([1200, 2500]))
    race = random.choice(list("abcde"), rows, p=[0.45, 0.25, 0.15, 0.12, 0.03])
    columns = {"race": race, "age": random.choice(["young", "middle", "old"], rows, p=[0.5, 0.35, 0.15])}
    cohort = cohort_of(columns | {"x": random.random(rows), "died": random.random(rows) < 0.3}, groups=["race", "age"])

    def scores():
        return (random.random(rows) + 0.8 * cohort.outcome) / 1.8

    def routed(rest, *parts):
        return np.select([cohort.members(target) for target in TARGETS], parts, rest)

    original, other, *by_target = (scores() for _ in range(4))
    cuts = random.uniform(0.47, 0.53, 2)
    flags = {("original", ""): (original, original > 0.56)}
    flags |= {
        ("dp", target.name): (risk, risk > cut) for target, risk, cut in zip(TARGETS, by_target, cuts, strict=True)
    }
    flags["dp", ROUTED] = tuple(routed(*parts) for parts in zip(*flags.values(), strict=True))
    flags["crossfit", ""] = other, other > 0.55
    flags["crossfit-equal-recall", ""] = other, other > routed(0.55, cuts[0], 0.55)
    evaluations = []
    for (method, target), (risk, flagged) in flags.items():
        predictions = Predictions(np.arange(rows), np.zeros(rows, np.int16), risk, risk, flagged)
        metrics = score_groups(cohort, predictions, cohort.audited_groups(()), 0.5)
        evaluations.append(Evaluation(method=method, target=target, metrics=metrics))
    study = Study(data="cohort.csv", outcome="died", groups=["race", "age"], methods="all")
    return StudyResults(study, cohort, TARGETS, evaluations), {name: pair[1] for name, pair in flags.items()}


def read(content):
    return pl.read_csv(io.BytesIO(content), infer_schema_length=None).filter(pl.col("target").ne_missing(OWN))


def test_no_small_count_of_any_method_can_be_solved_for(cohort_of):
    shown = []
    for seed in range(6):
        results, flags = simulated_study(cohort_of, seed)
        shareable, private = (read(to_csv(tables.metrics(DisclosedResults(results, flag)))) for flag in (True, False))
        solved, small = solvable_small_counts(results.cohort, flags, private)
        assert len(solved) == small > 0
        assert solvable_small_counts(results.cohort, flags, shareable)[0] == [], seed
        shown.append(shareable.filter(metric="recall_c1")["value"].is_not_null().mean())
        withheld = shareable.filter(pl.col("value").is_null()).select("low", "high", "standard_error", "^gap.*$")
        assert not any(withheld.count().row(0))
    # Withholding everything would pass too.
    assert np.mean(shown) > 0.4


def counted_table(**groups):
    rows = [
        (name, event, flag)
        for name, counts in groups.items()
        for (event, flag), count in zip(KINDS, counts, strict=True)
        for _ in range(count)
    ]
    return pl.DataFrame(rows, ["site", "died", "flag"], orient="row").cast({"flag": pl.Float64})


def shared_by(table, **options):
    written = audit(table, "died", "flag", "site", threshold=0.5, **options).files()
    values = read(written["metrics.csv"]).drop_nulls("value").group_by("group").agg("metric").rows()
    return {group: set(metrics) for group, metrics in values}, written["report.html"].decode()


def test_a_yes_or_no_score_loses_its_areas_too_since_they_tell_who_was_flagged():
    shared, page = shared_by(counted_table(a=(300, 50, 3, 74), b=(400, 60, 20, 90), c=(900, 99, 40, 200)))
    assert shared["a"] == shared["b"] == {"recall_c0"}
    assert {"recall_c1", "roc", "brier"} < shared["c"]
    # Neither a sensitivity, 74 of 77, nor a curve.
    assert "96%" not in page
    assert page.count(">site: a</text>") < page.count(">site: c</text>")


def test_many_rows_of_few_patients_are_a_small_cell():
    table = counted_table(a=(300, 50, 30, 74), b=(400, 60, 20, 90), c=(900, 99, 40, 200))
    few = pl.when(site="a", died=True).then(pl.int_range(pl.len()) % 4).otherwise(10 + pl.int_range(pl.len()))
    assert set(shared_by(table)[0]) == {"all", "a", "b", "c"}
    assert set(shared_by(table.with_columns(id=few), patient="id")[0]) == {"all", "c"}


def test_a_groups_few_rows_without_an_outcome_are_not_the_total_less_the_others():
    table = counted_table(a=(60, 20, 20, 20), b=(60, 20, 20, 20), c=(60, 20, 20, 20))
    unknown = pl.DataFrame({"site": ["a"] * 3 + ["b"] * 15 + ["c"] * 40, "flag": 0.0})
    found = audit(pl.concat([table, unknown], how="diagonal"), "died", "flag", "site", threshold=0.5)
    shares = {group.label: cell.values["left_out"] for group, cell in found.shareable.composition.cells.items()}
    assert shares == {"all": 58 / 418, "a": None, "b": None, "c": 40 / 160}


def test_rows_left_out_are_suppressed_by_their_patients():
    table = counted_table(a=(60, 20, 20, 20), b=(60, 20, 20, 20)).with_columns(id=pl.int_range(pl.len()))
    unknown = pl.DataFrame({"site": ["a"] * 37, "flag": 0.0, "id": 999})
    found = audit(
        pl.concat([table, unknown], how="diagonal_relaxed"), "died", "flag", "site", threshold=0.5, patient="id"
    )
    shared, private = found.shareable.composition, found.private.composition
    assert (private.left_out, private.rows_read) == ([("No outcome is recorded", 37)], 277)
    assert (shared.left_out, shared.rows_read) == ([("No outcome is recorded", None)], None)
    assert [cell.values["left_out"] for cell in shared.cells.values()] == [None, None, 0]


def shown_sizes(table, groups):
    found = audit(table, "died", "flag", groups, threshold=0.5)
    return {group.name for group, cell in found.shareable.original.items() if not cell.withheld} - {""}


def test_a_small_group_is_not_a_coarser_group_less_the_others_in_it():
    table = counted_table(a=(30, 20, 2, 1), b=(400, 60, 50, 90), c=(30, 20, 20, 20), d=(500, 99, 60, 99))
    assert shown_sizes(table, ["site"]) == {"site=b", "site=d"}
    # With b shown, a would be north less b.
    table = table.with_columns(region=pl.col("site").replace({"a": "north", "b": "north", "c": "south", "d": "south"}))
    assert shown_sizes(table, ["site", "region"]) == {"site=c", "site=d", "region=north", "region=south"}


def test_the_few_patients_between_two_edges_are_not_one_band_less_another():
    table = counted_table(young=(200, 60, 50, 90), between=(20, 20, 2, 1), old=(300, 60, 50, 90), older=(99,) * 4)
    age = pl.col("site").replace_strict({"young": 30, "between": 62, "old": 70, "older": 90})
    table = table.with_columns(one=age, other=age)
    assert len(shown_sizes(table, ["one:60,80"])) == len(shown_sizes(table, ["other:65,80"])) == 3
    sums = {
        **{"one=<60": [1, 0, 0, 0], "one=60-79": [0, 1, 1, 0], "one=80+": [0, 0, 0, 1]},
        **{"other=<65": [1, 1, 0, 0], "other=65-79": [0, 0, 1, 0], "other=80+": [0, 0, 0, 1]},
    }
    published = [[1, 1, 1, 1], *(sums[name] for name in shown_sizes(table, ["one:60,80", "other:65,80"]))]
    assert np.linalg.matrix_rank([*published, [0, 1, 0, 0]]) > np.linalg.matrix_rank(published)
    assert len(published) > 1


def test_a_holdouts_few_patients_outside_its_test_rows_are_withheld_from_check_too(tmp_path, write_study, capsys):
    place = pl.int_range(pl.len())
    part = pl.when(place < 300).then(pl.lit("test")).when(place < 400).then(pl.lit("val")).otherwise(pl.lit("train"))
    group = pl.when((place < 100) | (place >= 894)).then(pl.lit("a")).otherwise((place % 3).cast(pl.String))
    table = simulate_cohort(900).with_columns(part=part, group=group, died=place % 2)
    study = write_study(tmp_path, table, protocol={"kind": "holdout", "column": "part"}, targets=[])
    assert main(["check", str(study)]) == 0
    printed = capsys.readouterr().out
    assert "group=a: withheld" in printed
    assert "Everyone: 900 rows" in printed
