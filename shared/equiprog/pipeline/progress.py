"""The time estimate and the progress bar. Both cover the whole run, from training to the report."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from tqdm import tqdm

from equiprog.pipeline.schedule import Schedule

LOG_INTERVAL = 30
# Seconds: to load the libraries; before a run without models shows its bar; and from which a run states its estimate.
START_UP, QUIET_START, LONG_RUN = 1.5, 3, 60
STAGES = {"evaluate": "Evaluating", "explain": "Explaining"}


def run_seconds(schedule: Schedule, workers: int) -> float:
    """The report waits for all else, so it has one core."""
    report = schedule.seconds_by_service["coordinator"]
    return START_UP + report + (schedule.seconds_left - report) / _busy(schedule, workers)


def _busy(schedule: Schedule, workers: int) -> int:
    return max(1, min(workers, schedule.models_to_train))


def estimate(schedule: Schedule, workers: int, reading_seconds: float = 0) -> str:
    models, busy = schedule.models_to_train, _busy(schedule, workers)
    work = f"{models:,} {'model' if models == 1 else 'models'} on {busy} {'worker' if busy == 1 else 'workers'}"
    return f"With {work}, the whole run should take about {duration(reading_seconds + run_seconds(schedule, workers))}."


def duration(seconds: float) -> str:
    """No more exact than an estimate can be.

    >>> [duration(seconds) for seconds in (7.2, 43, 200, 30_000)]
    ['7 seconds', '45 seconds', '3 minutes', '8 hours']
    """
    if seconds >= 7200:
        return f"{seconds / 3600:,.0f} hours"
    if seconds >= 100:
        return f"{seconds / 60:.0f} minutes"
    return f"{5 * round(seconds / 5) if seconds >= 15 else round(seconds)} seconds"


def print_estimate(schedule: Schedule, workers: int) -> None:
    """Says nothing of a study that ends within a minute."""
    if run_seconds(schedule, workers) > LONG_RUN:
        print(estimate(schedule, workers), "A run that is interrupted resumes.", file=sys.stderr)


@contextmanager
def _ticking(shown: bool, **options: Any) -> Iterator["tqdm[Any]"]:
    """A bar whose clock runs on during one long step, such as the evaluation of a large audit."""
    interval, stopped = 0.2 if sys.stderr.isatty() else LOG_INTERVAL, threading.Event()
    timing: dict[str, Any] = {"mininterval": interval, "maxinterval": LOG_INTERVAL, "miniters": 0}

    def tick() -> None:
        while not stopped.wait(1):
            bar.update(0)

    with closing(tqdm(disable=not shown, dynamic_ncols=True, **timing, **options)) as bar:
        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield bar
        finally:
            stopped.set()
            clock.join()


@contextmanager
def while_reading(shown: bool) -> Iterator[None]:
    with _ticking(shown, bar_format="Reading the data, {elapsed} so far", delay=QUIET_START, leave=False):
        yield


class Progress:
    """Advances by estimated seconds, since one model or evaluation can take many times as long as another."""

    def __init__(self, models: int, shown: bool) -> None:
        self._models = models
        bar = _ticking(
            shown,
            total=1,
            desc=self._describe({"train": models, "evaluate": 1}),
            bar_format="{desc} |{bar}| {percentage:3.0f}%, {elapsed} so far, {remaining} left",
            delay=0 if models else QUIET_START,
            smoothing=0,
        )
        self._open = ExitStack()
        self._bar = self._open.enter_context(bar)

    def _describe(self, left: dict[str, int]) -> str:
        if left.get("train"):
            return f"Trained {self._models - left['train']:,} of {self._models:,} models"
        stage = next((words for stage, words in STAGES.items() if left.get(stage)), "Writing the report")
        return stage if any(left.values()) else "Done"

    def show(self, left: dict[str, int], share_done: float) -> None:
        """`left` counts the results that each stage has yet to make."""
        description = self._describe(left)
        # A new stage is shown at once, since its first job may be long.
        is_new = description.split()[0] != getattr(self._bar, "desc", "").partition(" ")[0]
        self._bar.set_description_str(description, refresh=False)
        self._bar.update(min(share_done, 1) - self._bar.n)
        if is_new and (self._models or self._bar.format_dict["elapsed"] > QUIET_START):
            self._bar.refresh()

    def follow(self, schedule: Schedule) -> None:
        self.show({str(service): count for service, count in schedule.left.items()}, schedule.share_done)

    def close(self) -> None:
        self._open.close()
