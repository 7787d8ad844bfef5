"""What an experiment costs, in training samples: passes of a table's row through the paper's small network."""

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.data.inputs.passes import Passes
from equiprog.data.series import Series
from equiprog.methods.base import Fold, NeededModel

# On one core of a recent server, for a row of up to 80 numbers. A category costs about as much as three numbers.
SECONDS_PER_SAMPLE, USUAL_WIDTH, WIDTH_OF_CATEGORY = 4e-7, 80, 3


def seconds_per_sample(cohort: Cohort) -> float:
    width = cohort.numbers.shape[1] + WIDTH_OF_CATEGORY * cohort.codes.shape[1]
    return SECONDS_PER_SAMPLE * max(1, width / USUAL_WIDTH)


class Costs:
    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self._counted: dict[tuple[int, Group | None], tuple[int, int]] = {}

    def of(self, needed: NeededModel, fold: Fold) -> int:
        size, model, series = needed.rows, needed.spec.model, self._cohort.series
        if series is not None and model.reads_series:
            rows, hours = self._rows_and_hours(series, fold)
            if size >= rows:
                events, event_hours = self._rows_and_hours(series, fold, needed.spec.target)
                size = hours + (size - rows) * event_hours // max(1, events)
            else:
                # A stay is read up to the last of its rows that is kept.
                size = min(hours, round(size * series.hours.mean()))
        return max(1, int(size * model.cost_per_row * needed.share_of_epochs))

    def _rows_and_hours(self, series: Series, fold: Fold, events_of: Group | None = None) -> tuple[int, int]:
        """Of the training rows, or of one unit of a target."""
        if (fold.index, events_of) not in self._counted:
            rows = fold.training.rows
            if events_of is not None:
                rows = rows[fold.training.outcome & self._cohort.members(events_of)[rows]]
            self._counted[fold.index, events_of] = len(rows), int(Passes.over(series, rows).hours.sum())
        return self._counted[fold.index, events_of]
