"""Faults that only a whole study, or a large one, would show."""

import tracemalloc

import polars as pl

from equiprog.demo import simulate_cohort
from tests.methods.test_corrections import corrected, line
from tests.pipeline.test_run import differing, run

TABLE = simulate_cohort(400).select("group", "sex", "marker_1", "marker_2", "died")
QUICK = {"groups": ["sex"], "targets": ["sex=male"], "methods": ["dp-random"], "units": [3]}


def test_a_rerun_agrees_and_zero_is_a_seed_like_any_other(tmp_path, write_study):
    for seed in 0, 7:
        study = write_study(tmp_path, TABLE, **QUICK, seed=seed)
        for time in "first", "second":
            assert run(study, tmp_path / f"{seed} {time}")["models_trained"] == 6
        assert differing(tmp_path / f"{seed} first", tmp_path / f"{seed} second") == set()
    assert "private/predictions.parquet" in differing(tmp_path / "0 first", tmp_path / "7 first")


def test_long_names_are_shown_in_full_and_reach_no_file_name(tmp_path, write_study):
    names = [f"{place:02}/../{'x' * 34}" for place in range(20)]
    table = TABLE.with_columns(**dict.fromkeys(names, pl.col("sex")))
    run(write_study(tmp_path, table, **QUICK | {"groups": names, "targets": [f"{names[0]}=male"]}), tmp_path / "out")
    page = (tmp_path / "out/private/report.html").read_text()
    assert [name for name in names if name not in page] == []
    assert [path for path in (tmp_path / "out").rglob("*") if "xxx" in path.name] == []


def test_the_order_of_the_columns_changes_no_result(tmp_path, write_study):
    for name, table in ("forward", TABLE), ("backward", TABLE.select(TABLE.columns[::-1])):
        run(write_study(tmp_path, table, **QUICK), tmp_path / name)
    for name in "metrics.csv", "predictions.parquet":
        assert len({(tmp_path / folder / "private" / name).read_bytes() for folder in ("forward", "backward")}) == 1


def test_a_crossed_target_and_a_ready_made_one_have_the_same_metrics_and_correction(tmp_path, write_study):
    table = TABLE.with_columns(race=pl.when(pl.col("marker_2") > 0).then(pl.lit("A")).otherwise(pl.lit("B")))
    table = table.with_columns(both=pl.format("{} & {}", "race", "sex"))
    targets = ["race=B & sex=male", "both=B & male"]
    settings = {"groups": ["race", "sex", "both"], "targets": targets, "methods": ["dp", "dp-random"], "units": [3]}
    run(write_study(tmp_path, table, **settings), tmp_path / "out")
    metrics = pl.read_csv(tmp_path / "out/private/metrics.csv", infer_schema_length=None)
    crossed, ready = (
        metrics.filter(pl.col("target").is_null() | (pl.col("target") == target), attribute=name).select(
            "method", "group", "metric", "value", "n"
        )
        for name, target in zip(("race & sex", "both"), targets, strict=True)
    )
    assert set(crossed["method"]) == {"original", "dp", "dp-random"}
    assert crossed["group"].n_unique() == 4
    assert crossed.equals(ready)


def test_nearmiss_never_holds_all_its_distances():
    corrected("nearmiss1", *line(range(20), range(5)))
    # They would take 7.2 GB.
    table = line(range(90_000), range(-10_000, 0))
    tracemalloc.start()
    try:
        result = corrected("nearmiss1", *table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sorted(result.rows[~result.outcome]) == list(range(10_000))
    assert peak < 50e6
