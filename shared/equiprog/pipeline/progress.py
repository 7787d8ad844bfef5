"""The time estimate and the progress bar."""

import math
import sys

from tqdm import tqdm

LOG_INTERVAL = 30


def _minutes(models: int, core_seconds: float, workers: int) -> float:
    return core_seconds / max(1, min(workers, models)) / 60


def estimate(models: int, core_seconds: float, workers: int) -> str:
    minutes, workers = _minutes(models, core_seconds, workers), max(1, min(workers, models))
    work = f"{models:,} {'models' if models > 1 else 'model'} on {workers} {'workers' if workers > 1 else 'worker'}"
    if minutes <= 1:
        return f"Training {work} should take under a minute."
    time = f"{minutes / 60:,.0f} hours" if minutes >= 120 else f"{math.ceil(minutes)} minutes"
    return f"Training {work} should take roughly {time}, or less where it stops early."


def print_estimate(models: int, core_seconds: float, workers: int) -> None:
    """Says nothing of a study that trains within a minute."""
    if _minutes(models, core_seconds, workers) > 1:
        print(estimate(models, core_seconds, workers), "A run that is interrupted resumes.", file=sys.stderr)


class Progress:
    """Advances by training samples, not by models, since a model with 20 units can take several times as long."""

    def __init__(self, models: int, samples: int, shown: bool) -> None:
        self._models = models
        self._bar = tqdm(
            total=samples,
            desc=self._describe(models),
            bar_format="{desc} |{bar}| {percentage:3.0f}%, {elapsed} so far, {remaining} left",
            disable=not (shown and models),
            mininterval=0.2 if sys.stderr.isatty() else LOG_INTERVAL,
            maxinterval=LOG_INTERVAL,
            smoothing=0.05,
            dynamic_ncols=True,
        )

    def _describe(self, models_left: int) -> str:
        return f"Trained {self._models - models_left:,} of {self._models:,} models"

    def show(self, models_left: int, samples_left: int) -> None:
        self._bar.set_description_str(self._describe(models_left), refresh=False)
        self._bar.update((self._bar.total or 0) - samples_left - self._bar.n)

    def close(self) -> None:
        self._bar.close()
