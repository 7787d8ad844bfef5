import shutil
import tarfile

import numpy as np
import polars as pl
import pytest

from equiprog.config.study import Study
from equiprog.data.inputs.encoding import column_channels
from equiprog.data.readers.mimic3_channels import CHANNELS
from equiprog.pipeline.local import run_locally
from tests.helpers.simulated_sources import write_mimic3
from tests.helpers.study_reading import channel, cohort_of, edit_line, group_sizes, reading_of, refusal, with_data

MOTOR = "Glascow coma scale motor response"


@pytest.fixture(scope="module")
def demo(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with tarfile.open(real_data / "mimic3_benchmark/benchmark_demo.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def keys(tmp_path):
    return write_mimic3(tmp_path, 80)


def first_series(keys, tmp_path, *rows):
    """Replaces the first stay's measurements with these (hour, channel, value)."""
    [path] = tmp_path.glob("*/*/10000_*")
    lines = [[str(hour), *(value if column == name else "" for column in CHANNELS)] for hour, name, value in rows]
    path.write_text("\n".join(map(",".join, [["Hours", *CHANNELS], *lines])))


def test_the_discretiser_gives_the_benchmarks_own_values(real_data, demo):
    expected = pl.read_csv(real_data / "mimic3_benchmark/ihm_discretized_expected.csv.gz", infer_schema_length=None)
    expected = expected.sort("stay", "hour").drop("stay", "hour")
    stays, columns = reading_of({"preset": "ihm", "data": demo}).series.stays, {}
    for described, values in zip(stays.channels, stays.values.T, strict=True):
        columns |= {f"{described.name}->{level}": values == code for code, level in enumerate(described.levels)} or {
            described.name: values
        }
    columns |= {
        f"mask->{described.name}": mask for described, mask in zip(stays.channels, stays.measured.T, strict=True)
    }
    assert list(columns) == expected.columns
    np.testing.assert_array_equal(np.column_stack(list(columns.values())), expected.to_numpy().astype(np.float32))


@pytest.mark.parametrize(
    ("preset", "samples", "events", "races", "female", "oldest"),
    [
        ("ihm", [41, 5, 11], [10, 2, 5], [1, 1, 4, 8, 0, 8, 35], 27, 4),
        ("decomp", [8236, 753, 1874], [292, 40, 124], [2, 2, 7, 15, 2, 10, 73], 49, 9),
    ],
)
def test_each_task_has_the_benchmarks_split_and_groups(real_data, preset, samples, events, races, female, oldest):
    cohort = cohort_of({"preset": preset, "data": real_data / "mimic3_benchmark/benchmark_demo.tar.gz"})
    assert (np.bincount(cohort.part).tolist(), np.bincount(cohort.part, cohort.outcome).tolist()) == (samples, events)

    def stays(attribute):
        return {
            group.label: len(set(cohort.series.stay[cohort.members(group)])) for group in cohort.groups_of([attribute])
        }

    names = ["American Indian or Alaska Native", "Asian", "Black", "Hispanic", "Other", "Unknown", "White"]
    assert stays("race") == {name: count for name, count in zip(names, races, strict=True) if count}
    assert (stays("sex")["female"], stays("age")["90+"]) == (female, oldest)
    assert (cohort.numbers.shape[1], cohort.codes.shape[1], len(column_channels(cohort.manifest.channels))) == (
        0,
        0,
        76,
    )


@pytest.mark.parametrize("source", ["raw tables", "stays.csv", "episode*.csv"])
def test_every_source_of_demographics_describes_the_same_admission(real_data, demo, tmp_path, source):
    for path in demo.glob(f"root/*/*/{source}"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.parent.name)
    keys = {"preset": "decomp", "data": {"path": demo / "decompensation"}}
    expected = reading_of(keys).table
    table = reading_of(
        with_data(keys, demographics=real_data / "mimic3_benchmark" if "raw" in source else tmp_path)
    ).table
    if source == "episode*.csv":
        # Its codes tell only four groups from the rest.
        coded = pl.col("race").is_in(["White", "Black", "Hispanic", "Asian"])
        expected = expected.with_columns(pl.when(coded).then("race").otherwise(pl.lit("Other or unknown")))
    assert table.drop("age", "ethnicity").equals(expected.drop("age", "ethnicity"))
    np.testing.assert_allclose(table["age"], expected["age"], atol=1e-6)


def test_an_age_of_300_is_90_and_episodes_count_only_eligible_stays(tmp_path, keys):
    ids = pl.int_range(10_000, 10_080, eager=True)
    stays = pl.DataFrame({"SUBJECT_ID": ids, "HADM_ID": ids, "ICUSTAY_ID": ids}).with_columns(
        INTIME=pl.lit("2150-03-01 14:00:00"), FIRST_WARDID=1, LAST_WARDID=1, FIRST_CAREUNIT=1, LAST_CAREUNIT=1
    )
    # Patient 10000 came before, under another label, and was moved between wards.
    moved = stays[0].with_columns(HADM_ID=1, ICUSTAY_ID=1, INTIME=pl.lit("2140-01-01 00:00:00"), LAST_WARDID=2)
    stays, raw = pl.concat([moved, stays], how="vertical_relaxed"), tmp_path / "raw"
    raw.mkdir()
    stays.write_csv(raw / "ICUSTAYS.csv")
    stays.select("HADM_ID", ETHNICITY=pl.Series(["WHITE", *["ASIAN"] * 80])).write_csv(raw / "ADMISSIONS.csv")
    births = ["1850-03-01", *["2100-03-02"] * 79]
    pl.DataFrame({"SUBJECT_ID": ids, "GENDER": "F", "DOB": births}).write_csv(raw / "PATIENTS.csv")
    cohort = cohort_of(with_data(keys, demographics=raw) | {"features": ["age"]})
    assert (group_sizes(cohort, "age"), group_sizes(cohort, "race")) == ({"50-59": 79, "90+": 1}, {"Asian": 80})
    assert cohort.numbers.max() == 90


def test_mimic4_is_joined_by_stay_id(tmp_path, keys):
    for path in tmp_path.glob("*/*_listfile.csv"):
        stay_id = pl.col("stay").str.head(5).cast(int) + 7
        pl.read_csv(path).select("stay", period_length=0, stay_id=stay_id, y_true="y_true").write_csv(path)
    ids = pl.int_range(10_000, 10_080, eager=True)
    pl.DataFrame({"subject_id": ids, "hadm_id": ids, "stay_id": ids + 7}).write_csv(tmp_path / "icustays.csv")
    pl.DataFrame({"hadm_id": ids, "race": "BLACK/CAPE VERDEAN"}).write_csv(tmp_path / "admissions.csv")
    pl.DataFrame({"subject_id": ids, "gender": "M", "anchor_age": ids - 9988}).write_csv(tmp_path / "patients.csv")
    tables = [tmp_path / f"{name}.csv" for name in ("icustays", "admissions", "patients")]
    table = reading_of(with_data(keys, demographics=tables)).table
    assert (table["age"].to_list(), set(table["race"])) == ([*range(12, 91), 90], {"Black"})


def test_race_labels_are_reported_and_a_known_race_is_never_missing(tmp_path, keys):
    labels = ["AMERICAN INDIAN", "NATIVE HAWAIIAN", "NEVER MET", "CAUCASIAN", "UNABLE TO OBTAIN", None]
    labels += ["ASIAN - CHINESE"] * 74
    path = tmp_path / "root/all_stays.csv"
    pl.read_csv(path).with_columns(ETHNICITY=pl.Series(labels)).write_csv(path)
    assert {entry.label: (entry.group, entry.patients) for entry in cohort_of(keys).manifest.recoded} == {
        "AMERICAN INDIAN": ("American Indian or Alaska Native", 1),
        "NATIVE HAWAIIAN": ("Native Hawaiian or Pacific Islander", 1),
        **dict.fromkeys(labels[2:4], ("Other", 1)),
        "UNABLE TO OBTAIN": ("Unknown", 1),
        "(missing)": ("(missing)", 1),
        "ASIAN - CHINESE": ("Asian", 74),
    }


def test_a_rare_race_label_is_named_in_the_private_report_only(tmp_path):
    keys = write_mimic3(tmp_path, 60, hourly=True, mean_hours=30)
    stays = pl.read_csv(tmp_path / "root/all_stays.csv")
    rare = pl.col("SUBJECT_ID").rank("dense") <= 10
    labels = pl.when(rare).then(pl.lit("ASIAN - THAI")).otherwise(pl.lit("WHITE - RUSSIAN"))
    stays.with_columns(ETHNICITY=labels).write_csv(tmp_path / "root/all_stays.csv")
    keys |= {"model": {"hidden": [2], "epochs": 1}, "methods": [], "targets": [], "explain": False}
    run_locally(Study.model_validate(keys), tmp_path / "out", 1)
    shared, private = ((tmp_path / "out" / name).read_text() for name in ("report.html", "private/report.html"))
    assert "ASIAN - THAI (10)" in private
    assert "THAI" not in shared
    assert "WHITE - RUSSIAN" in shared


def test_synonymous_levels_stay_apart_unless_renamed_and_unknown_ones_are_counted(tmp_path, keys):
    first_series(keys, tmp_path, (1, MOTOR, "6 Obeys Commands"), (2, MOTOR, "Obeys Commands"), (3, MOTOR, "SECRET"))
    apart, merged = cohort_of(keys), cohort_of(with_data(keys, rename={"6 Obeys Commands": "Obeys Commands"}))
    assert (channel(apart.series, MOTOR)[:3].tolist(), channel(merged.series, MOTOR)[:3].tolist()) == (
        [9, 7, 7],
        [7] * 3,
    )
    assert [(column_channels(cohort.manifest.channels) == 4).sum() for cohort in (apart, merged)] == [12 + 1, 11 + 1]
    assert apart.manifest.ignored == {f"Values of {MOTOR!r} that are none of its levels": 1}
    assert "`data.rename` has 'obeys'" in refusal(with_data(keys, rename={"obeys": "Obeys"}))


def test_nothing_after_hour_48_is_read(tmp_path, keys):
    first_series(keys, tmp_path, (48, "pH", "7"), (48.01, "pH", "6"), (60, "Glucose", "500"))
    series = reading_of(keys).series
    assert (channel(series, "pH")[-1], set(channel(series, "Glucose"))) == (7, {128})


def test_without_a_validation_list_training_patients_are_sampled_for_it(demo, tmp_path):
    task = shutil.copytree(demo / "in-hospital-mortality", tmp_path / "task", ignore=shutil.ignore_patterns("*_listf*"))
    table = reading_of({"preset": "ihm", "data": {"path": task, "demographics": demo / "root"}}).table
    patients = dict(table.group_by("split").agg(pl.col("patient").n_unique()).rows())
    assert (table.height, table.filter(split="test").height) == (57, 11)
    assert sum(patients.values()) == table["patient"].n_unique()
    assert patients["validation"] == round((patients["train"] + patients["validation"]) * 15 / 85)


def test_the_order_of_a_list_means_nothing(tmp_path):
    keys = write_mimic3(tmp_path, 20, hourly=True, mean_hours=12)
    before, path = reading_of(keys), tmp_path / "decompensation/train_listfile.csv"
    pl.read_csv(path).reverse().write_csv(path)
    assert reading_of(keys).table.equals(before.table)
    assert before.series.hours[:3].tolist() == [5, 6, 7]
    assert "its labels are hourly" in refusal(keys | {"preset": "ihm"})


def test_a_patient_in_two_parts_of_the_split_is_refused(tmp_path, keys):
    task = tmp_path / "in-hospital-mortality"
    series = min(task.glob("test/*"))
    again = series.name.replace("episode1", "episode2")
    shutil.copy(series, task / "train" / again)
    edit_line(task / "train_listfile.csv", 2, lambda line: f"{line}\n{again},0")
    edit_line(tmp_path / "root/all_stays.csv", 2, lambda line: f"{line}\nASIAN,F,{again[:5]},1,50,2151-01-01")
    assert "puts 1 patient in more than one part" in refusal(keys)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda line: "1_episode1_timeseries.csv,0", "line 3: the series file that it names is not there"),
        (lambda line: "../../SECRET.csv,0", "line 3: the series file that it names is not there"),
        (lambda line: f"{line}\n{line}", "line 4: this sample is listed twice"),
        (lambda line: line[:-1] + "2", "line 3: 'y_true' is neither 0 nor 1"),
    ],
)
def test_a_faulty_list_is_named_by_file_and_line(tmp_path, keys, change, words):
    edit_line(tmp_path / "in-hospital-mortality/val_listfile.csv", 3, change)
    assert f"val_listfile.csv, {words}" in refusal(keys)


def test_demographics_must_be_there_for_every_stay(tmp_path, keys):
    edit_line(tmp_path / "root/all_stays.csv", 2, lambda _: "")
    assert "the demographics do not have this stay" in refusal(keys)
    shutil.rmtree(tmp_path / "root")
    assert "Set `data.demographics`" in refusal(keys)
