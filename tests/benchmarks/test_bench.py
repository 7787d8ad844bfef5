from functools import partial

import pytest
import yaml

from benchmarks.bench import FLOORS, all_sections, main
from benchmarks.harness import Cost, Peer, Row, cost
from tests.helpers.environment import Skipped


def row(seconds, ratio, interface="call", **options):
    return Row(interface, "input", Cost(seconds, 10**9), Peer(seconds * ratio, "peer"), **options)


@pytest.fixture
def floors_file(tmp_path):
    return tmp_path / "floors.yaml"


@pytest.fixture
def bench(floors_file, capsys):
    """Runs benchmarks, or one of these rows. Returns whether the run passed, and the cells of each printed row."""

    def run(*rows, benchmarks=None, floors=None, arguments=()):
        floors_file.write_text(yaml.safe_dump(floors or {}))
        passed = True
        try:
            main({"Section": benchmarks or {"name": lambda context: rows}}, list(arguments), floors_file)
        except SystemExit:
            passed = False
        lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
        return passed, [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]

    return run


def test_a_row_shows_both_times_with_its_ratio_goal_and_floor(bench):
    passed, (cells,) = bench(row(2, 3, note="varies"), floors={"call | input": 2.5})
    assert passed
    assert cells == ["call", "input; varies", "2 s", "1.00", "peer", "6 s", "3.00×", "2×", "2.5×", ""]


@pytest.mark.parametrize(
    ("timed", "floor", "passes", "goal_floor_and_mark"),
    [
        pytest.param(row(1, 3), 3.5, False, ["2×", "3.5×", "UNDER FLOOR"], id="a missed floor fails"),
        pytest.param(row(1, 1.5), 1.2, True, ["2×", "1.2×", "under goal"], id="a missed goal does not"),
        pytest.param(row(0.49, 0.1), None, True, ["", "", ""], id="a short call has no goal"),
        pytest.param(row(0.1, 1), 1.2, False, ["", "1.2×", "UNDER FLOOR"], id="a short call keeps its floor"),
        pytest.param(row(0.5, 3), None, True, ["2×", "", "no floor"], id="a long call with no floor is marked"),
        pytest.param(row(0.1, 1, calls=25), 0.8, True, ["2×", "0.8×", "under goal"], id="epochs add up to a wait"),
    ],
)
def test_goals_and_floors(bench, timed, floor, passes, goal_floor_and_mark):
    passed, (cells,) = bench(timed, floors={"call | input": floor} if floor else {})
    assert (passed, cells[-3:]) == (passes, goal_floor_and_mark)


@pytest.mark.parametrize(
    ("on_a_tenth", "passes", "growth"),
    [
        (Cost(0.01, 10**8), True, "time grew 12.0×, memory 10.0×"),
        (Cost(0.009, 10**8), False, "time grew 13.3×, memory 10.0×"),
        (Cost(0.02, 8 * 10**7), False, "time grew 6.0×, memory 12.5×"),
    ],
)
def test_ten_times_the_rows_may_cost_twelve_times_the_time_and_the_memory(bench, on_a_tenth, passes, growth):
    passed, (cells,) = bench(row(0.12, 3, on_a_tenth=on_a_tenth))
    assert (passed, cells[1], cells[-1]) == (passes, f"input; {growth}", "" if passes else "GROWS TOO FAST")


def test_no_goal_or_floor_applies_to_shrunken_inputs(bench):
    passed, (cells,) = bench(row(1, 0.1), floors={"call | input": 1}, arguments=["--scale", "0.1"])
    assert (passed, cells[-3:]) == (True, ["", "", ""])


def test_floors_are_rewritten_from_a_run_and_other_rows_keep_theirs(bench, floors_file):
    rows = row(1, 1.99, "long"), row(0.1, 5, "short"), row(0.1, 1234, "once long")
    passed, _ = bench(*rows, floors={"once long | input": 2000, "not run | input": 3}, arguments=["--write-floors"])
    assert passed
    # 0.8 × 1.99 = 1.592 and 0.8 × 1,234 = 987.2, each rounded down to two digits.
    expected = {"long | input": 1.5, "once long | input": 980, "not run | input": 3}
    assert yaml.safe_load(floors_file.read_bytes()) == expected


def test_floors_are_not_written_from_shrunken_inputs(bench, floors_file):
    passed, _ = bench(row(1, 3), arguments=["--write-floors", "--scale", "0.1"])
    assert (passed, yaml.safe_load(floors_file.read_bytes())) == (False, {})


def skipping(context):
    raise Skipped("no data")


def test_a_skip_says_why_and_passes(bench):
    passed, (cells,) = bench(benchmarks={"first": skipping})
    assert (passed, cells[:2]) == (True, ["first", "Skipped: no data"])


def test_a_failure_fails_the_run_but_does_not_stop_it(bench):
    benchmarks = {"first": lambda context: cost(partial(int, "not a number")), "second": lambda context: [row(0.1, 3)]}
    passed, (failed, measured) = bench(benchmarks=benchmarks)
    assert (passed, failed[-1], measured[-4]) == (False, "FAILED", "3.00×")


def test_the_results_page_keeps_the_last_rows_and_the_machine_of_what_was_not_run(bench, tmp_path, monkeypatch):
    def run(machine, *arguments, **benchmarks):
        monkeypatch.setattr("benchmarks.bench.this_machine", lambda: machine)
        bench(benchmarks=benchmarks, arguments=arguments)
        return (tmp_path / "results.md").read_text().partition("| --- |\n")[2].splitlines()

    def giving(*ratios):
        return lambda context: [row(0.1, ratio) for ratio in ratios]

    run("old", again=giving(1, 2), not_chosen=giving(3), skipped=giving(4), removed=giving(5))
    page = run("new", "again", "skipped", again=giving(6), not_chosen=giving(7), skipped=skipping)
    assert page == [
        "| again | call | input | 0.1 s | 1.00 | peer | 0.6 s | 6.00× |  |  |  | 1 |",
        "| not_chosen | call | input | 0.1 s | 1.00 | peer | 0.3 s | 3.00× |  |  |  | 2 |",
        "| skipped | call | input | 0.1 s | 1.00 | peer | 0.4 s | 4.00× |  |  |  | 2 |",
        *("", "## Machines", "", "1. new", "2. old"),
    ]
    assert run("a trial's", "--scale", "0.1", again=giving(8)) == page
    assert run("new", again=lambda context: 1 / 0)[0].endswith("| FAILED | 1 |")


def test_peak_memory_is_that_of_the_action_and_not_of_the_caller():
    large, small = (cost(partial(b"x".ljust, size), repeats=1).peak_bytes for size in (10**8, 1))
    assert large - small == pytest.approx(1e8, rel=0.1)


@pytest.mark.parametrize("name", ["help", "read-csv", "read-physionet2012", "read-seerstat", "sample-wide"])
def test_a_benchmark_gives_rows_at_a_small_size(name, capsys):
    main(all_sections(), [name, "--scale", "0.001"], FLOORS)
    assert "×" in capsys.readouterr().out
