"""`init` on tables that need a setting for their rows or cells, and `audit` with the options that it is told of."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

from equiprog.cli.main import main
from equiprog.config.study_file import load_study
from equiprog.data.readers.registry import gather
from equiprog.pipeline.stages.preprocess import read_cohort

RANDOM, ROW = np.random.default_rng(0), np.arange(240)
# 60 die, all before day 100. The others are followed beyond it.
DIED = RANDOM.permutation(ROW < 60)
DAYS = np.where(DIED, RANDOM.integers(10, 100, 240), RANDOM.integers(100, 400, 240))
BASE = pl.DataFrame({"sex": RANDOM.choice(["F", "M"], 240), "age": RANDOM.integers(30, 90, 240)}).with_columns(
    lactate=RANDOM.lognormal(size=240).round(2), urea=RANDOM.normal(9, 2, 240).round(2), x=RANDOM.random(240)
)
IDS, CUT = BASE.with_columns(record_id=ROW), DAYS // 2
TABLES = {
    "doubled": pl.concat([BASE.with_columns(died=DIED * 1)] * 2),
    "intervals": pl.concat(
        [
            IDS.with_columns(tstart=0 * CUT, tstop=CUT, status=0 * CUT),
            IDS.with_columns(tstart=CUT, tstop=DAYS, status=DIED * 1),
        ]
    ),
    "visits": pl.concat(
        [
            IDS.with_columns(event_name=pl.lit("Baseline")),
            pl.DataFrame({"record_id": ROW, "event_name": "Day 90", "died": DIED}),
        ],
        how="diagonal",
    ),
    "two times": BASE.with_columns(
        days_to_last_followup=np.where(DIED, np.nan, DAYS),
        days_to_death=np.where(DIED, DAYS, np.nan),
        vital_status=np.where(DIED, "1:DECEASED", "0:LIVING"),
    ),
    "censored": BASE.with_columns(AVAL=DAYS, CNSR=~DIED * 1),
    "date": BASE.with_columns(
        dod=pl.Series([f"2020-02-{1 + day % 28:02}" if died else None for died, day in zip(DIED, DAYS, strict=True)])
    ),
    "unknown": pl.concat(
        [
            BASE.with_columns(outcome=np.where(DIED, "Died", "Alive")),
            BASE[:9].with_columns(x=0.5, outcome=pl.lit("Lost")),
        ]
    ),
    "codes": BASE.with_columns(died=DIED * 1, age=pl.when(pl.col("x") < 0.1).then(999).otherwise("age")),
    "boxes": BASE.with_columns(
        *(
            pl.Series(f"Race/ethnicity (choice={name})", np.where(ROW % n, "Unchecked", "Checked"))
            for name, n in [("Asian", 2), ("Black", 3)]
        ),
        race_other=pl.lit("none given"),
        died=DIED * 1,
    ),
}
AUDITS = {
    "doubled": "--outcome died --group sex",
    "intervals": "--time tstop --event status --horizon 100 --patient record_id --group sex",
    "visits": "--outcome died --patient record_id --group sex",
    "two times": "--time days_to_death --event vital_status --positive 1:DECEASED --horizon 100 --group sex",
    "censored": "--time AVAL --event CNSR --horizon 100 --group sex",
    "date": "--outcome dod --group sex",
    "unknown": "--outcome outcome --positive Died --group sex",
    "codes": "--outcome died --group age:60",
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", TABLES)
def test_a_draft_needs_only_its_horizon_to_give_the_right_counts(tmp_path, kind):
    TABLES[kind].write_csv("table.csv")
    assert main(["init", "table.csv"]) == 0
    draft = tmp_path / "study.yaml"
    draft.write_text(draft.read_text().replace("horizon: ", "horizon: 100"))
    study = load_study(draft)
    cohort = read_cohort(gather(study.data), study.cohort_settings())
    assert cohort.outcome.tolist() == DIED.tolist()
    assert np.nanmax(cohort.numbers[:, cohort.manifest.number_names.index("age")]) == 89
    if kind == "boxes":
        assert list(cohort.manifest.attributes) == ["sex", "race", "age"]
        assert cohort.manifest.attributes["race"].labels == ["Asian", "Asian;Black", "Black", "(missing)"]


@pytest.mark.parametrize("kind", AUDITS)
def test_an_audit_is_stopped_and_its_message_has_the_option_that_settles_it(kind, capsys):
    TABLES[kind].write_csv("table.csv")
    command = shlex.split(f"audit table.csv --score x --threshold 0.5 --min-cell 0 --out out {AUDITS[kind]}")
    assert main(command) == 2
    advice = re.search(r"`(--[a-z-]+ [^`]+)`", capsys.readouterr().err)
    assert main([*command, *shlex.split(advice[1])]) == 0
    recall = pl.read_csv("out/metrics.csv").filter(attribute="all", metric="recall_c1")
    assert recall["value"].item() == pytest.approx((BASE["x"].to_numpy()[DIED] >= 0.5).mean(), abs=1e-4)
