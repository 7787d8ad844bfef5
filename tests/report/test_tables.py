"""The typed frames, and the CSV files that are written from them."""

import doctest
import io

import polars as pl

from equiprog.demo import simulate_cohort
from equiprog.pipeline.studies import StudyOutput, run_study
from equiprog.spreadsheets import to_csv


def test_only_text_that_a_spreadsheet_would_run_gets_an_apostrophe():
    risky = ["=1+1", "@a", "\ta", "\ra", "+ve", "-", "+", "-1+1", "+1\n", "-\n1"]
    harmless = ["-1", "+2.5", "a=b", "'a", None]
    table = pl.DataFrame({"label": risky + harmless, "value": -1e-30})
    read = pl.read_csv(io.BytesIO(to_csv(table)))
    assert read["label"].to_list() == [f"'{text}" for text in risky] + harmless
    assert read["value"].equals(table["value"])


def test_a_studys_frames_have_the_datas_labels_and_the_files_figures(tmp_path, write_study):
    table = simulate_cohort(600).with_columns(pl.col("sex").replace({"female": "+ve", "male": "-ve"}))
    results = run_study(write_study(tmp_path, table, targets=["sex=+ve"]), tmp_path / "results")
    assert set(results.metrics.filter(attribute="sex")["group"]) == {"+ve", "-ve"}
    written = pl.read_csv(results.folder / "private/metrics.csv", schema=results.metrics.schema)
    assert set(written.filter(attribute="sex")["group"]) == {"'+ve", "'-ve"}
    assert written.drop("group").equals(results.metrics.drop("group"))
    assert pl.read_csv(results.folder / "private/verdicts.csv").equals(results.verdicts)


def test_the_example_of_a_studys_output_holds():
    example = doctest.DocTestParser().get_doctest(StudyOutput.__doc__, {}, "StudyOutput", None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
