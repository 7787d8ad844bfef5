"""What has moved since a model's study, and what to do about it, in sentences."""

from collections.abc import Collection

from equiprog.data.groups import EVERYONE, Group
from equiprog.monitoring.alarm_words import share_sentence
from equiprog.monitoring.changes import Aspect
from equiprog.monitoring.compared import DisclosedChanges, DisclosedShift
from equiprog.report.terms import Terms
from equiprog.report.words import counted, decimal, percent

TITLES = {
    Aspect.CASE_MIX: "Case mix (who the patients are)",
    Aspect.CALIBRATION: "Calibration (whether the risks are right)",
    Aspect.RANKING: "Ranking (whether sicker patients score higher)",
    Aspect.INPUTS: "Inputs (what the model is given)",
}
# Fewer events than this, or fewer non-events, are the usual mark of a validation that is too small.
ENOUGH_EVENTS = 100
MOST_SHARES = 2


def advice(
    changes: DisclosedChanges | None, terms: Terms, enough: bool, failed: Collection[Group | None]
) -> tuple[str, list[str], bool]:
    """The headline, what to do, and whether it is a warning. `failed` are the groups with a finding."""
    if changes is None:
        again = "Export it again from its study, and this report will set each figure beside the card's."
        return "This model folder is too old to be compared with.", [again], False
    worse = {shift.aspect for shift in changes.shifts.values() if shift.moved and shift.worse}
    inputs = ["Check first that the changed inputs (below) are measured and coded as they were in the study."]
    lines = inputs if Aspect.INPUTS in changes.moved else []
    if Aspect.RANKING in worse:
        headline = "Update the model before it is used here."
        why = "It is worse at telling who is at risk than it was in its study, and recalibration cannot mend that."
        return headline, [why, *lines], True
    if Aspect.CALIBRATION in worse or EVERYONE in failed:
        return "Recalibrate the model before it is used here.", ["Its risks are off for these patients.", *lines], True
    if not enough:
        few = f"A validation needs about {ENOUGH_EVENTS} {terms.cases}, and as many {terms.rows} without. Gather more."
        return "These are too few patients to tell whether the model holds.", [few, *lines], True
    if Aspect.CASE_MIX in changes.moved:
        lines = ["These patients differ from the study's, so check that its thresholds still suit them.", *lines]
    if failed:
        return "No loss was found overall, but the model fails some of these patients.", lines, True
    return "No loss of calibration or ranking was found.", lines, False


def statements(changes: DisclosedChanges, terms: Terms, most: int = MOST_SHARES) -> dict[Aspect, str]:
    found = {}
    for aspect in Aspect:
        shifts = [shift for shift in changes.shifts.values() if shift.aspect is aspect]
        shares = [share for share in changes.shares if share.aspect is aspect]
        if aspect in changes.moved:
            said = [_shift(shift, terms) for shift in shifts if shift.moved]
            said += [
                share_sentence(*share.chart[:4], share.up, share.counts, terms, "in the study")
                for share in shares[:most]
            ]
            said += [f"The report has {counted(len(shares) - most, 'more such change')}."] if shares[most:] else []
            found[aspect] = " ".join(["Changed.", *said])
        elif aspect is Aspect.INPUTS:
            found[aspect] = "No change found." if changes.has_inputs else "The model has none that can be compared."
        elif shifts:
            found[aspect] = " ".join(["No change found.", *(_shift(shift, terms) for shift in shifts[:1])])
        else:
            found[aspect] = "There are too few patients to compare."
    return found


def _shift(shift: DisclosedShift, terms: Terms) -> str:
    if shift.now is None:
        return f"It is {'higher' if shift.up else 'lower'}, by a figure that is withheld." if shift.moved else ""
    now, before = decimal(shift.now), decimal(shift.before)
    if shift.measure == "typical_risk":
        places = int(min(shift.now, shift.before) < 0.1)
        return (
            f"The typical risk is {percent(shift.now, places)}, against {percent(shift.before, places)} in the study."
        )
    if shift.measure == "risk_spread":
        return f"The risks are {'more spread out' if shift.up else 'more alike'} than in the study."
    if shift.measure == "observed_expected":
        observed, stated = (round(100 * ratio) for ratio in (shift.now, shift.before))
        return f"There were {observed} {terms.cases} for every 100 predicted, against {stated} in the study."
    if shift.measure == "calibration_slope":
        fault = "the risks are too close together" if shift.now > 1 else "high risks are too high and low ones too low"
        return f"The calibration slope is {now}, against {before} in the study{f': {fault}' if shift.worse else ''}."
    by_case_mix = shift.expected is not None and decimal(shift.expected) != before
    alone = f"; case mix alone would give {decimal(shift.expected)}" if by_case_mix else ""
    return f"The AUC is {now}, against {before} in the study{alone}."
