"""What an experiment costs, in visits: passes of a table's row through the paper's small network."""

from typing import cast

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.data.inputs.passes import Passes
from equiprog.data.series import Series
from equiprog.methods.base import Correction
from equiprog.methods.crossfit.method import trees_for
from equiprog.methods.registry import METHODS
from equiprog.models.lstm.settings import LSTMSettings
from equiprog.pipeline.jobs import Experiment

# On one core of a recent server, for a row of up to 80 numbers. A category costs about as much as three numbers.
SECONDS_PER_VISIT, USUAL_WIDTH, WIDTH_OF_CATEGORY = 4e-7, 80, 3


def seconds_per_sample(cohort: Cohort) -> float:
    width = cohort.numbers.shape[1] + WIDTH_OF_CATEGORY * cohort.codes.shape[1]
    return SECONDS_PER_VISIT * max(1, width / USUAL_WIDTH)


class Costs:
    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self._counted: dict[tuple[int, Group | None], int] = {}

    def visits(self, experiment: Experiment, rows: int, events: int) -> int:
        """Given the fold's training rows, and the target's C1 rows among them."""
        correction, series = cast(Correction, METHODS[experiment.method]), self._cohort.series
        if correction.searches and self._cohort.why_no_distances:
            return 1
        size = correction.size(rows, events, experiment.units)
        if series is not None and isinstance(experiment.model, LSTMSettings):
            hours = self._hours(series, experiment.fold)
            if size >= rows:
                size = hours + (size - rows) * self._hours(series, experiment.fold, experiment.target) // max(1, events)
            else:
                # A stay is read up to the last of its rows that is kept.
                size = min(hours, round(size * series.hours.mean()))
        return size * experiment.model.cost_per_row

    def member_visits(self, member: Experiment, rows: int) -> int:
        """A cross-fitted model stops early: a network about halfway, and the trees far short of their limit."""
        if self._cohort.why_no_summaries:
            return 1
        series = self._cohort.series
        size = self._hours(series, member.fold) if series and isinstance(member.model, LSTMSettings) else rows
        return size * member.model.cost_per_row // (10 if member.model == trees_for(len(self._cohort.row)) else 2)

    def _hours(self, series: Series, fold: int, events_of: Group | None = None) -> int:
        """How many are read for the training rows, or for one unit of a target."""
        if (fold, events_of) not in self._counted:
            training = self._cohort.training(fold)
            rows = training.rows
            if events_of is not None:
                rows = rows[training.outcome & self._cohort.members(events_of)[rows]]
            self._counted[fold, events_of] = int(Passes.over(series, rows).hours.sum())
        return self._counted[fold, events_of]
