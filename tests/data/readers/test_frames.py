import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from equiprog import audit
from equiprog.data.readers.frames import FRAME, parquet_of
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.errors import InputError

SCORES = pd.DataFrame({"age": [50, 60, 70, 80], "died": [1, 0, 1, 0], "risk": [0.2, 0.1, 0.9, 0.6]})
COLUMNS = {
    "bands": (pd.cut([50, 70, np.nan], [0, 65, 120]), ["(0, 65]", "(65, 120]", None]),
    "intervals": (pd.interval_range(0, 3), ["(0, 1]", "(1, 2]", "(2, 3]"]),
    "periods": (pd.PeriodIndex(["2020Q1", None, "2021Q4"], freq="Q"), ["2020Q1", None, "2021Q4"]),
    "mixed category": (pd.Categorical([1, "Worst", None]), ["1", "Worst", None]),
    "coded category": (pd.Categorical([1, 2, None]), [1, 2, None]),
    "empty category": (pd.Categorical([None] * 3), [None] * 3),
    "mixed": (np.array([1, "a", None], object), ["1", "a", None]),
    "numbers as objects": (np.array([850, 1.215, pd.NA], object), [850, 1.215, None]),
    "decimals": ([decimal.Decimal("1.200"), decimal.Decimal(850), None], [1.2, 850, None]),
    "lists": ([[1], [], None], ["[1]", "[]", None]),
    "bytes": ([b"F", b"M", None], ["F", "M", None]),
    "sparse": (pd.arrays.SparseArray([0, 0, 3]), [0, 0, 3]),
    "half precision": (np.array([0.5, 1, np.nan], np.float16), [0.5, 1, None]),
    "complex": ([1j, 2j, 3j], ["1j", "2j", "3j"]),
    "nullable": (pd.array([True, None, False]), ["true", None, "false"]),
}


def read(frame):
    return read_table(parquet_of(frame), DataSource(path=FRAME)).to_dict(as_series=False)


@pytest.mark.parametrize("kind", COLUMNS)
def test_any_pandas_column_is_read_and_the_frame_is_left_alone(kind):
    given, meant = COLUMNS[kind]
    frame = pd.DataFrame({"x": given}, index=[7, 7, 3])
    before = frame.copy()
    assert read(frame) == {"x": meant}
    pd.testing.assert_frame_equal(frame, before)


def test_an_audit_groups_by_bands_whatever_the_other_columns_hold():
    frame = SCORES.assign(band=pd.cut(SCORES.age, [0, 65, 120]), quarter=pd.Period("2020Q1"))
    others = pl.DataFrame({"visits": [[1]] * 4, "thing": pl.Series([object()] * 4, dtype=pl.Object)})
    for data in frame, pl.from_pandas(SCORES.assign(band=frame.band.astype(str))).hstack(others):
        recalls = audit(data, "died", "risk", "band", threshold=0.5, min_cell=0).metrics.filter(metric="recall_c1")
        assert recalls.filter(attribute="band").select("group", "value").rows() == [("(0, 65]", 0), ("(65, 120]", 1)]


def test_an_index_of_ids_is_a_column():
    frame = pd.concat([SCORES] * 5).assign(patient_id=np.arange(20) // 2, sex="F", age=range(20))
    for index in "patient_id", ["patient_id", "age"]:
        with pytest.raises(InputError, match="'patient_id' looks like a patient id and repeats"):
            audit(frame.set_index(index), "died", "risk", "sex")
        assert read(frame.set_index(index))["patient_id"] == frame.patient_id.tolist()
    assert list(read(frame.set_index("patient_id", drop=False))) == list(frame)


def test_names_may_be_numbers_or_levels_or_repeated():
    assert read(pd.DataFrame([[1, 2]])) == {"0": [1], "1": [2]}
    levels = pd.MultiIndex.from_tuples([("pulse", "max"), ("died", "")])
    assert list(read(pd.DataFrame([[1, 2]], columns=levels))) == ["pulse max", "died"]
    assert read(pd.DataFrame([[1, 1]], columns=["id", "id"])) == {"id": [1]}
