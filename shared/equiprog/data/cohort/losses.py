"""Rows that are left out so one-sidedly that the rest would mislead: most of a class, or all of a group."""

from collections.abc import Mapping

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.cells.columns import Labels, Rows, as_floats
from equiprog.data.cohort.outcome import RowOutcomes
from equiprog.data.cohort.remedies import accepting, given
from equiprog.data.cohort.status import read_status
from equiprog.data.groups import MISSING
from equiprog.data.settings import Outcome
from equiprog.errors import InputError, setting

FEWEST_LOST, FEWEST_OF_GROUP = 5, 20
NEARLY_ALL = 0.95


def _how_to_accept() -> str:
    return f"To go on without them, add {accepting('left-out')}."


def _lopsided(kept: Mask, side: Mask, other: Mask, ratio: float) -> bool:
    """Whether `side` keeps under `ratio` of the share that `other` keeps, and not by chance."""
    if np.count_nonzero(side & ~kept) < FEWEST_LOST or not other.any():
        return False
    share, others_share = kept[side].mean(), kept[other].mean()
    count = np.count_nonzero(side)
    beyond_chance = (others_share - share) * count > 3 * np.sqrt(count * others_share * (1 - others_share))
    return bool(share < ratio * others_share and beyond_chance)


def complement_of(rows: Rows, column: str, lacking: Mask) -> str | None:
    """The column of numbers that is filled where `column` is lacking, and seldom elsewhere."""
    time = as_floats(rows.table.get_column(column)).to_numpy()
    for cells in rows.table.iter_columns():
        if cells.name != column and cells.has_nulls():
            filled = as_floats(cells).to_numpy() >= 0
            if filled[lacking].mean() >= 0.8 and filled[~lacking & ~np.isnan(time)].mean() <= 0.5:
                return cells.name
    return None


def _timed(time: Floats, has_event: Mask) -> Mask:
    """Some registries write 0 for the time to an event that has not happened."""
    timed: Mask = ~np.isnan(time) & (has_event | (time != 0))
    return timed


def lacks_times(time: Floats, has_event: Mask, side: Mask, other: Mask) -> bool:
    """Whether the rows of `side` so often lack a time that the odds of the event would be off by half or more."""
    return _lopsided(_timed(time, has_event), side, other, 2 / 3)


def refuse_untimed(rows: Rows, outcome: Outcome, known: Mask, has_event: Mask, time: Floats) -> None:
    column, others = outcome.time or "", known & ~has_event
    timed = _timed(time, has_event)
    if lacks_times(time, has_event, others, has_event):
        other = complement_of(rows, column, others & ~timed)
        raise InputError(
            f"Follow-up time {column!r} is missing or 0 in {np.count_nonzero(others & ~timed):,} of the "
            f"{np.count_nonzero(others):,} rows without the event. Leaving them out would overstate risk. "
            + (
                f"If {other!r} says when they were last seen, add {given('outcome.last_seen', other)}. "
                if other
                else f"In {setting('outcome.last_seen')}, name the column that says when they were last seen or, if "
                "all were followed equally long, give that time. "
            )
            + _how_to_accept()
        )
    if lacks_times(time, has_event, has_event, others):
        other = complement_of(rows, column, has_event & ~timed)
        raise InputError(
            f"Follow-up time {column!r} is missing in {np.count_nonzero(has_event & ~timed):,} of the "
            f"{np.count_nonzero(has_event):,} rows with the event. Leaving them out would understate risk. "
            f"Name the time of the event{f', perhaps {other!r},' if other else ''} in {setting('outcome.time')}, "
            f"and add {given('outcome.last_seen', column)}. {_how_to_accept()}"
        )


def refuse_blank_survivors(column: str, known: Mask, has_event: Mask) -> None:
    """A flag that is set for the dead and hardly ever for anyone else, as after a join with a register of deaths."""
    blanks, events = int((~known).sum()), int(has_event.sum())
    others = len(known) - blanks - events
    if blanks >= max(FEWEST_OF_GROUP, 5 * others, events / 4) and events >= 3 * others:
        raise InputError(
            f"Outcome column {column!r} is blank in {blanks:,} of {len(known):,} rows, and "
            f"{events / (events + others):.0%} of the others have the event. If a blank means no event, fill it in. "
            f"{_how_to_accept()}"
        )


def refuse_one_sided_drop(before: Rows, after: Rows, outcome: Outcome, positive: list[str]) -> None:
    """`drop_rows` on other columns than the outcome's, by values that one class nearly always has."""
    status = read_status(before, outcome)
    kept = np.isin(before.positions, after.positions, assume_unique=True)
    known = status.codes < len(status.known_names)
    has_event = status.among(code for name in positive for code in status.synonyms(name))
    for name, side, other in ("with", has_event, known & ~has_event), ("without", known & ~has_event, has_event):
        if _lopsided(kept, side, other, 0.1):
            raise InputError(
                f"{setting('drop_rows')} leaves out {np.count_nonzero(side & ~kept):,} of the "
                f"{np.count_nonzero(side):,} rows {name} the event, and far fewer of the others. It seems to choose "
                "rows by their outcome, so risks would be wrong. Drop only by what is known when the prediction is "
                f"made. {_how_to_accept()}"
            )


def refuse_losses(outcomes: RowOutcomes, attributes: Mapping[str, Labels]) -> None:
    labelled = outcomes.labelled
    if (follow_up := outcomes.follow_up) is not None:
        censored, others = np.count_nonzero(follow_up.censored), np.count_nonzero(outcomes.recorded & ~outcomes.event)
        if censored >= max(FEWEST_OF_GROUP, NEARLY_ALL * others):
            raise InputError(
                f"{censored:,} of the {others:,} rows without an event were last seen before the horizon, so a few "
                f"patients would stand for all of them. Shorten {setting('outcome.horizon')}, and check its unit. "
                f"To go on with those few, add {accepting('left-out')}."
            )
    for name, labels in attributes.items():
        sizes = np.bincount(labels.codes, minlength=len(labels.names))
        kept = np.bincount(labels.codes, labelled, minlength=len(labels.names))
        known = np.array([label != MISSING for label in labels.names])
        valued = labels.among(np.flatnonzero(known))
        if not kept[known].any() or _lopsided(valued, labelled, ~labelled, 1 - NEARLY_ALL):
            raise InputError(
                f"{'Hardly any' if kept[known].any() else 'No'} row with an outcome has a value for {name!r}, so its "
                f"groups cannot be compared. If a patient's groups and outcome are on different rows, name the ids in "
                f"{setting('patient')} and add {given('rows', 'merge')}. Otherwise take it out of {setting('groups')} "
                f"or, to go on, add {accepting('left-out')}."
            )
        for code in np.flatnonzero(known & (sizes >= FEWEST_OF_GROUP) & (kept <= (1 - NEARLY_ALL) * sizes)):
            members = labels.codes == code
            if _lopsided(labelled, members, ~members, 0.2):
                raise InputError(
                    f"In the group {labels.names[code]!r} of {name!r}, {sizes[code] - kept[code]:,.0f} of "
                    f"{sizes[code]:,} rows have no known outcome, so it would all but vanish from the results. "
                    f"Check how its outcomes and times were recorded. {_how_to_accept()}"
                )
