import datetime
import io
import struct
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from equiprog.errors import InputError
from tests.data.readers.test_table_reader import parquet, read

COMMANDS = """
import sys
from equiprog.cli.main import main
for path in sys.argv[1:]:
    print(main(["audit", path, "--outcome", "died", "--score", "risk", "--group", "sex", "--out", path + ".out"]))
"""


def written(suffix, columns, **options):
    write = pq.write_table if suffix == ".parquet" else pyarrow.feather.write_feather
    write(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def changed(content, old, new):
    assert old in content
    return content.replace(old, new, 1)


def test_damage_that_would_end_the_process_gets_one_line(tmp_path):
    numbers = parquet({"died": [0, 1, 0] * 16, "risk": [0.5] * 48, "sex": ["F"] * 48})
    texts = written(".feather", {"sex": pa.array(["F", None], pa.string_view())}, compression="uncompressed")
    cell = struct.pack("<i12s", 1, b"F")
    files = {
        # A page's header counts its values in zigzag code: 48 becomes -48.
        "count.parquet": changed(numbers, b"\x15\x60", b"\x15\x5f"),
        # The empty cell gets a text of a megabyte, in a buffer that does not exist.
        "gap.feather": changed(texts, cell + bytes(16), cell + struct.pack("<4i", 1 << 20, 0, 99, 0)),
        "text.feather": changed(texts, cell, struct.pack("<4i", 1 << 20, 0, 99, 0)),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run([sys.executable, "-c", COMMANDS, *files], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["2"] * len(files)
    assert ["It is not a whole" in line for line in done.stderr.splitlines()] == [True] * len(files)


def test_a_changed_value_is_found_where_the_file_has_checksums():
    content = written(".parquet", {"a": ["alive", "b"]}, compression="none", write_page_checksum=True)
    with pytest.raises(InputError, match="not a whole Parquet"):
        read(changed(content, b"alive", b"olive"), "a.parquet")


@pytest.mark.parametrize("suffix", [".parquet", ".feather"])
def test_arrows_rarer_types_are_read(suffix):
    columns = {
        "wide": pa.array([Decimal("1.25"), None], pa.decimal256(50, 2)),
        "india": pa.array([0, None], pa.timestamp("ms", "+05:30")),
        "coded": pa.array([None, "a "]).dictionary_encode(),
        "json": pa.array(["1", None], pa.json_()),
    }
    expected = {"wide": ["1.25", None], "coded": [None, "a"], "json": ["1", None]}
    assert read(written(suffix, columns), f"a{suffix}") == expected | {"india": ["1970-01-01 05:30:00.000+0530", None]}


def test_delta_encoded_text_and_the_timestamps_of_spark_are_read():
    columns = {"ward": ["east", "easter"], "until": [datetime.datetime(9999, 12, 31), None]}
    options = {"column_encoding": {"ward": "DELTA_BYTE_ARRAY"}, "use_deprecated_int96_timestamps": True}
    cells = read(written(".parquet", columns, use_dictionary=False, **options), "a.parquet")
    assert cells == {"ward": ["east", "easter"], "until": ["9999-12-31 00:00:00.000000", None]}


@pytest.mark.parametrize("cells", [pa.array([2**31 - 1], pa.date32()), pa.array([-(2**63)], pa.timestamp("us"))])
def test_an_impossible_date_is_refused(cells):
    with pytest.raises(InputError, match="'until' has an impossible date"):
        read(written(".feather", {"until": cells}), "a.feather")
