import pytest

from bench import all_suppliers, print_rows
from measuring import Cost, apart, cost
from rows import Row
from tests.helpers.environment import Skipped


def supplying(*peer_seconds):
    return lambda setting: (Row("ours", "input", Cost(2, 10**9), "peer", seconds) for seconds in peer_seconds)


def test_a_row_under_its_goal_is_marked_and_counted(capsys):
    assert print_rows({"some": supplying(4, 3.9)}, scale=1) == 1
    assert capsys.readouterr().out.splitlines()[2:] == [
        "| ours | input | 2 s | 1.00 | peer | 4 s | 2.00× | 2× |  |",
        "| ours | input | 2 s | 1.00 | peer | 3.9 s | 1.95× | 2× | MISSED |",
    ]


def test_a_skip_says_why_and_a_failure_counts_but_neither_stops_the_rest(capsys):
    def skipping(setting):
        raise Skipped("no data")

    def failing(setting):
        return apart(int, "not a number")

    assert print_rows({"first": skipping, "second": failing, "third": supplying(1)}, scale=0.1) == 1
    skipped, failed, measured = capsys.readouterr().out.splitlines()[2:]
    assert ("Skipped: no data" in skipped, "FAILED" in failed, "0.50×" in measured) == (True, True, True)


def holding(size):
    return cost(lambda: b"x" * size, repeats=1)


def test_peak_memory_is_that_of_the_action_and_not_of_the_caller():
    assert apart(holding, 10**8).peak_bytes - apart(holding, 1).peak_bytes == pytest.approx(1e8, rel=0.1)


@pytest.mark.parametrize("name", ["help", "read-csv", "read-physionet2012", "sample-small"])
def test_a_supplier_gives_rows_at_a_small_size(name, capsys):
    assert print_rows({name: all_suppliers()[name]}, scale=0.001) == 0
    assert "×" in capsys.readouterr().out
