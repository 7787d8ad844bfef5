"""The `mimic3-benchmark` format: a task folder of mimic3-benchmarks, with the benchmark's own split."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from equiprog.arrays import Integers
from equiprog.data.readers.files import Files, below, find
from equiprog.data.readers.mimic3_channels import read_stays
from equiprog.data.readers.mimic3_demographics import gather_demographics, read_demographics
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.records import LABEL, NUMBER, WHOLE, Records, header_of, read_records
from equiprog.data.series import Series
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import Mimic3Benchmark
from equiprog.errors import InputError
from equiprog.streams import random_stream

HOURS = 48
LONGEST_STAY = 20_000
EPISODE = r"(?<subject_id>\d+)_episode(?<episode>\d+)_timeseries\.csv"
TASK_FILE = r"(?:train|test)/(?:\d+_episode\d+_timeseries|listfile)\.csv|(?:train|val|test)_listfile\.csv"
THREE_LISTS = {"train_listfile.csv": "train", "val_listfile.csv": "validation", "test_listfile.csv": "test"}
TWO_LISTS = {"train/listfile.csv": "train", "test/listfile.csv": "test"}
FOLDERS = {"train": "train", "validation": "train", "test": "test"}
VALIDATION_SHARE = 15 / 85


def gather(source: Mimic3Benchmark) -> Files:
    path = source.path / source.task if (source.path / source.task).is_dir() else source.path
    task = _task_folder(find(path, TASK_FILE), path, source.task)
    lists = _lists(task)
    named = {
        f"{FOLDERS[split]}/{stay}"
        for name, split in lists.items()
        for stay in read_records({name: task[name]}, {"stay": LABEL}).table["stay"].unique()
    }
    root = path.resolve().parent / "root" if path.is_dir() else path
    demographics = gather_demographics(source.demographics or ([root] if root.exists() else []))
    files = {f"path/{name}": task[name] for name in task.keys() & {*lists, *named}}
    return files | {f"demographics/{name}": content for name, content in demographics.items()}


def _task_folder(found: Files, path: Path, task: str) -> Files:
    folders = {match[1] for name in found if (match := re.fullmatch(r"(.*/|)test[_/]listfile\.csv", name))}
    chosen = [folder for folder in folders if len(folders) == 1 or Path(folder).name == task]
    if len(chosen) != 1:
        raise InputError(f"{path.name} is not one {task} folder with train/ and test/ in it. Check `data.path`.")
    return below(chosen[0].removesuffix("/"), found) if chosen[0] else found


def _lists(task: Files) -> dict[str, str]:
    lists = THREE_LISTS if "train_listfile.csv" in task or "val_listfile.csv" in task else TWO_LISTS
    if absent := sorted(lists.keys() - task.keys()):
        raise InputError(f"The task folder has no {absent[0]}. Build the task again.")
    return lists


def read(files: Files, source: Mimic3Benchmark, study: CohortSettings) -> Reading:
    task, hourly = below("path", files), source.task == "decompensation"
    lists = _lists(task)
    header = header_of(task[next(iter(lists))])
    kinds = {"stay": LABEL, "y_true": NUMBER} | ({"stay_id": WHOLE} if "stay_id" in header else {})
    if hourly or "period_length" in header:
        kinds["period_length"] = NUMBER
    samples = read_records({name: task[name] for name in lists}, kinds)
    if samples.table.is_empty():
        raise InputError("The list files name no stay. Build the task again.")
    samples.require(*kinds)
    hours, died = _hours(samples, hourly), samples.classes("y_true")

    # The order of a list's lines means nothing, so rows go by stay and hour.
    names = samples.table["stay"].unique().cast(pl.String).sort()
    stay = samples.table["stay"].replace_strict(names, np.arange(len(names), dtype=np.int32)).to_numpy()
    place = stay.astype(np.int64) * (LONGEST_STAY + 1) + hours
    order = np.argsort(place)
    if not np.diff(place[order]).all():
        samples.require_unique(pl.Series(place), "this sample")
    last = order[np.diff(stay[order], append=len(names)) > 0]  # each stay's last sample
    samples.refuse(samples.file != samples.file[last][stay], "this stay is in another list too. Keep it in one.")

    split = pl.Series(lists.values()).gather(samples.file[last])
    paths = (split.replace_strict(FOLDERS) + "/" + names).to_list()
    absent = np.array([path not in task for path in paths])
    samples.refuse(absent[stay], "the series file that it names is not there. Build the task again.")
    stays, ignored = read_stays({path: task[path] for path in paths}, hours[last], source.rename)

    described = _describe(samples, names, stay, last, below("demographics", files)).with_columns(split=split)
    if lists is TWO_LISTS:
        described = _with_validation(described)
    labels = pl.selectors.string() - pl.selectors.by_name("patient")
    table = described.with_columns(labels.cast(pl.Categorical))[stay[order]]
    return Reading(
        table.with_columns(died=died[order]),
        Series(stays, stay[order], hours[order], hourly),
        ignored=ignored,
        withheld=dict.fromkeys(["sex", "age", "race", "ethnicity"], "not an input of the benchmark"),
        barred={"split": "split", "patient": "patient", "died": "outcome"},
        recoded={"race": "ethnicity"},
        alike=(("race", "ethnicity"),),
    )


def _hours(samples: Records, hourly: bool) -> Integers:
    if not hourly:
        if "period_length" in samples.table.columns:
            samples.refuse(~np.isin(samples["period_length"], (0, HOURS)), "its labels are hourly. Check `data.task`.")
        return np.full(samples.table.height, HOURS, np.int32)
    hours = samples["period_length"]
    samples.refuse(
        (hours < 1) | (hours > LONGEST_STAY) | (hours % 1 != 0),
        f"'period_length' is not a whole number of hours from 1 to {LONGEST_STAY:,}. Check it, and `data.task`.",
    )
    return hours.astype(np.int32)


def _describe(samples: Records, names: pl.Series, stay: Integers, last: Integers, files: Files) -> pl.DataFrame:
    by_stay_id = "stay_id" in samples.table.columns
    keys = (
        samples.table.select("stay_id")[last]
        if by_stay_id
        else names.str.extract_groups(EPISODE).struct.unnest().cast(pl.Int64, strict=False)
    )
    known = read_demographics(files, by_stay_id).unique(keys.columns, keep="none").with_columns(found=True)
    described = keys.join(known, keys.columns, "left", maintain_order="left")
    samples.refuse(
        described["found"].is_null().to_numpy()[stay],
        "the demographics do not have this stay. Set `data.demographics` to those that the task was built from.",
    )
    return described.select("sex", "age", "race", "ethnicity", patient=pl.col("subject_id").cast(pl.String))


def _with_validation(stays: pl.DataFrame) -> pl.DataFrame:
    """The benchmark's validation list comes from a step of its own. Without it, take as large a share of patients."""
    patients = stays.filter(split="train")["patient"].unique().sort()
    sampled = random_stream(0, "validation").permutation(len(patients))[: round(VALIDATION_SHARE * len(patients))]
    validated = (pl.col("split") == "train") & pl.col("patient").is_in(patients.gather(sampled).implode())
    return stays.with_columns(split=pl.when(validated).then(pl.lit("validation")).otherwise("split"))
