"""The rows that a study leaves out, counted by reason and by group."""

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cohort.cohort import Attrition, Dropped, LeftOut
from equiprog.data.cohort.outcome import RowOutcomes, read_outcomes
from equiprog.data.groups import EVERYONE, MOST_GROUPS, Group
from equiprog.data.settings import Outcome
from equiprog.errors import InputError


def drop_listed(rows: Rows, listed: dict[str, tuple[str, ...]], min_cell: int) -> tuple[Rows, list[Dropped]]:
    keep, dropped = np.ones(len(rows.positions), np.bool_), []
    for column, values in listed.items():
        labels = rows.labels(column)
        found = [code for value in values for code in labels.find(value)]
        for place, value in enumerate(values, 1):
            # A code book's list often has a code that this extract lacks. A word that it lacks is likely mistyped.
            if not labels.find(value) and not (found and value.isdecimal()):
                # By its place in the list, since the value may be a patient's id.
                raise InputError(
                    f"`drop_rows` matches no row of column {column!r} with value {place} of its list. "
                    f"{labels.hint(value)}"
                )
        matching = keep & labels.among(found)
        identifying = column == rows.patient_column or len(labels.names) > min(MOST_GROUPS, len(keep) / 2)
        identifying = identifying or any(rows.patients(labels.codes == code) < min_cell for code in found)
        count, patients = matching.sum(), rows.patients(matching)
        dropped.append(Dropped(column=column, values=values, rows=count, patients=patients, identifying=identifying))
        keep &= ~matching
    if not keep.any():
        raise InputError("`drop_rows` leaves no rows. Drop fewer.")
    return rows.keep(keep), dropped


def drop_ended(rows: Rows, ended: Mask | None, outcome: Outcome) -> tuple[Rows, list[LeftOut]]:
    if ended is None:
        return rows, []
    ended, event = ended[rows.positions], read_outcomes(rows, outcome).event
    reasons = {
        "The stay ended before the prediction time, with the event": ended & event,
        "The stay ended before the prediction time, without it": ended & ~event,
    }
    return rows.keep(~ended), left_out_for(rows, reasons)


def without_outcome(rows: Rows, outcomes: RowOutcomes) -> list[LeftOut]:
    unrecorded = "No status or no follow-up time is recorded" if outcomes.follow_up else "No outcome is recorded"
    censored = outcomes.recorded & ~outcomes.labelled
    return left_out_for(rows, {unrecorded: ~outcomes.recorded, "Last seen before the horizon, with no event": censored})


def left_out_for(rows: Rows, reasons: dict[str, Mask]) -> list[LeftOut]:
    return [
        LeftOut(reason=why, rows=mask.sum(), patients=rows.patients(mask))
        for why, mask in reasons.items()
        if mask.any()
    ]


def attrition_by_group(
    rows: Rows, outcomes: RowOutcomes, attributes: dict[str, Labels], survival: bool
) -> list[Attrition]:
    def attrition_of(group: Group, members: Mask) -> Attrition:
        incidence, lost = None, members & ~outcomes.labelled
        if outcomes.follow_up is not None and (followed := members & outcomes.recorded).any():
            incidence = outcomes.follow_up[followed].incidence()
        if survival and incidence is not None:
            incidence = 1 - incidence
        left_out = np.count_nonzero(lost)
        return Attrition(group=group, left_out=left_out, patients=rows.patients(lost), incidence=incidence)

    return [attrition_of(EVERYONE, np.ones_like(outcomes.recorded))] + [
        attrition_of(Group.of((name, labels.names[code])), labels.codes == code)
        for name, labels in attributes.items()
        for code in np.flatnonzero(np.bincount(labels.codes))
    ]
