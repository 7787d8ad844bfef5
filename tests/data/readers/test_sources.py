import gzip
import os
import shutil
import tarfile
from contextlib import suppress

import numpy as np
import pytest

from equiprog.config.study import Study
from equiprog.data.readers.files import unpack
from equiprog.data.readers.registry import gather
from equiprog.data.sources import FORMATS
from equiprog.errors import InputError
from equiprog.pipeline.jobs import PreprocessJob
from tests.helpers.simulated_sources import WRITERS
from tests.helpers.study_reading import cohort_of, refusal, with_data


def gathered(keys):
    return gather(Study.model_validate(keys).data)


def test_every_format_of_several_files_has_a_writer():
    assert {"table", *WRITERS} == FORMATS.keys()


@pytest.mark.parametrize("name", WRITERS)
def test_where_and_when_the_files_were_saved_is_no_part_of_a_study(tmp_path, name):
    first, second = (Study.model_validate(WRITERS[name](tmp_path / folder)) for folder in ("data", "SECRET"))
    for path in (tmp_path / "SECRET").rglob("*"):
        os.utime(path, (0, 0))
        if path.is_dir():
            (path / "notes.docx").write_text("not needed")
            (path / "._100001.txt").write_text("left by macOS")
    assert gather(first.data) == gather(second.data)
    jobs = [PreprocessJob(checksum="0" * 64, settings=study.cohort_settings()) for study in (first, second)]
    assert jobs[0].key == jobs[1].key
    assert tmp_path.name not in second.without_folder().model_dump_json() + jobs[1].model_dump_json()
    assert PreprocessJob.model_validate_json(jobs[0].model_dump_json()) == jobs[0]
    assert Study.model_validate_json(first.model_dump_json()) == first


def test_sets_give_the_same_bytes_as_folders_or_archives_in_any_order(tmp_path):
    keys = WRITERS["physionet2012"](tmp_path)
    expected = gathered(keys)
    (tmp_path / "set-b").mkdir()
    for path in sorted((tmp_path / "set-a").iterdir())[::2]:
        (tmp_path / "set-b" / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    zipped = shutil.make_archive(tmp_path / "a", "zip", tmp_path, "set-a")
    with tarfile.open(tmp_path / "b.tgz", "w:gz") as archive:
        archive.add(tmp_path / "set-b", ".")
    assert gathered(with_data(keys, path=[tmp_path / "b.tgz", zipped])) == expected
    assert gathered(with_data(keys, path=tmp_path, outcomes=tmp_path)) == expected
    (tmp_path / "b.tgz").write_bytes((tmp_path / "b.tgz").read_bytes()[:-200])
    assert "b.tgz is, or holds, a damaged" in refusal(with_data(keys, path=tmp_path / "b.tgz"))
    assert "Cannot read" in refusal(with_data(keys, path=tmp_path / "set-c"))
    assert "holds no file named like Outcomes-a.txt" in refusal(with_data(keys, outcomes=zipped))


def test_a_series_file_that_no_list_names_is_not_gathered(tmp_path):
    keys = WRITERS["mimic3-benchmark"](tmp_path)
    (tmp_path / "decompensation/train/1_episode1_timeseries.csv").write_text("no sample")
    assert len(unpack(gathered(keys))) == 30 + 3 + 1


def mutated(content, random):
    start = int(random.integers(len(content)))
    end = start + int(random.choice([0, 1, 1, 5, 60, len(content)]))
    pieces = [
        b"",
        b"\n",
        b"\r",
        b'"',
        b",",
        b"|",
        b"\0",
        b"\xff",
        b"-",
        b".",
        b" ",
        b"9" * 25,
        b"1e99",
        b"nan",
        b"x",
        b"0",
    ]
    return content[:start] + pieces[random.integers(len(pieces))] + content[end:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WRITERS)
def test_damaged_files_give_a_cohort_or_an_input_error(tmp_path, name):
    keys, random = WRITERS[name](tmp_path / "data") | {"protocol": {"folds": 3}}, np.random.default_rng(0)
    cohort_of(keys)
    kinds = {}
    for path in sorted(entry for entry in tmp_path.rglob("*") if entry.is_file()):
        kinds.setdefault(path.name.translate(dict.fromkeys(range(48, 58))), path)
    for _ in range(int(os.environ.get("EQUIPROG_TEST_MUTATIONS", 25))):
        path = list(kinds.values())[random.integers(len(kinds))]
        content = path.read_bytes()
        path.write_bytes(mutated(content, random))
        with suppress(InputError):
            cohort_of(keys)
        path.write_bytes(content)
