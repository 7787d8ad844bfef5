"""What a model folder, a validation and a monitoring page may name, and what they call it."""

import numpy as np
import polars as pl
import pytest

import equiprog
from equiprog.data.groups import Group
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import InputError
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import gather
from equiprog.pipeline.workspace import Workspace
from equiprog.report.render import page
from equiprog.store.directory import DirectoryStore
from tests.helpers.pages import text_of
from tests.helpers.simulated_monitoring import audited, exported, monitored, month, patients, with_odds

OUTCOME = {"column": "status", "positive": ["dead"]}
ACCEPTED = "status=absconded"
LABELS = {"ward": "unit", "ward=w0": "cardiology", "ward=cell": "prisoners", "creatinine": "serum creatinine"}


def with_status(table):
    """Three patients have an outcome and a ward of their own."""
    few = pl.int_range(pl.len()) < 3
    status = pl.when(few).then(pl.lit("absconded")).when(died=1).then(pl.lit("dead")).otherwise(pl.lit("alive"))
    return table.with_columns(status=status, ward=pl.when(few).then(pl.lit("cell")).otherwise("ward"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    exported(with_status(patients(0, 4000)), folder, outcome=OUTCOME, labels=LABELS, accept=ACCEPTED)
    return folder


def test_a_rare_outcome_value_is_named_in_private_alone(folder):
    results = ResultsFolder(folder / "results")
    found, _ = gather(results.job(), Workspace(DirectoryStore(results.store)))
    assert found.cohort.manifest.event_definition == "'status' is 'dead' (not 'alive' or a rarer value)"
    named = ["absconded" in page(DisclosedResults(found, shareable), "") for shareable in (True, False)]
    assert named == [False, True]
    for path in (folder / "results" / "run.json", *(folder / "model").iterdir()):
        assert b"absconded" not in path.read_bytes()
    assert b"prisoners" not in b"".join(path.read_bytes() for path in (folder / "model").iterdir())


def test_a_value_that_the_model_folder_does_not_name_must_be_accepted(folder):
    later = with_status(patients(1, 600, 3))
    with pytest.raises(InputError, match=r"\('absconded'\), or had too seldom to name.*`--accept status=VALUE`"):
        equiprog.monitor(folder / "model", later, "date")
    assert equiprog.monitor(folder / "model", later, "date", accept=ACCEPTED).summary
    # An audit's results folder is private, and knows the value.
    assert monitored(audited(with_status(patients(0, 4000)), outcome=OUTCOME, accept=ACCEPTED), later).summary


def test_the_studys_labels_reach_the_card_the_validation_and_the_alarms(folder):
    [card] = (folder / "model").glob("*.md")
    assert "| unit: cardiology |" in card.read_text()
    later = with_odds(patients(1, 6000, 3), 8, (pl.col("ward") == "w0") & month(1))
    later = with_status(later.with_columns(pl.col("creatinine") * 1.6))[3:]
    validated = equiprog.validate(folder / "model", later)
    watched = equiprog.monitor(folder / "model", later, "date")
    for found in validated, watched:
        assert "unit: cardiology" in " ".join(found.summary)
        assert "“serum creatinine”" in " ".join(found.summary)
        assert "ward: w0" not in text_of(found.report())
    assert "no longer match the deaths" in " ".join(watched.summary)
    assert "the score fail" not in text_of(validated.report())
    assert "The score " not in " ".join(validated.summary)
    assert Group.of(("ward", "w0")).name in watched.alarms["group"]


@pytest.mark.parametrize(
    ("months", "state", "advice"),
    [
        (month(7), "still going on", "The model's risks no longer match the deaths in “ward: w6”."),
        (month(2) & ~month(4), "now over", "For a time, the model's risks did not match the deaths in “ward: w6”."),
    ],
)
def test_the_advice_says_where_the_risks_are_off_and_whether_they_still_are(months, state, advice):
    later = with_odds(patients(1, 12_000, 12), 8, (pl.col("ward") == "w6") & months)
    said = " ".join(monitored(audited(patients(0, 12_000)), later).summary)
    assert f"(new, {state}): More deaths than expected in “ward: w6”" in said
    assert advice in said


def test_monitoring_repeated_scores_counts_hours_and_calls_them_so():
    def scores(seed, odds):
        stays = with_odds(patients(seed, 2500, 3), odds, pl.lit(True)).with_row_index("id")
        stays = stays.with_columns(death=pl.when(died=1).then(4)).drop("died")
        return stays.join(pl.DataFrame({"hour": np.arange(3)}), how="cross")

    keys = {"patient": "id", "alerts": {"at": "hour", "event_at": "death"}, "outcome": {"column": "death"}}
    said = " ".join(monitored(audited(scores(0, 1), **keys), scores(1, 4)).summary)
    assert "About 7,500 hours from" in said
    assert "More pre-event hours than expected overall" in said
