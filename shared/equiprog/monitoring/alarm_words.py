"""What monitoring found, and what to do about it, in sentences."""

from collections.abc import Sequence

from equiprog.data.groups import EVERYONE, Group
from equiprog.monitoring.control_charts import AlarmKind
from equiprog.monitoring.disclosed import Counts, DisclosedAlarm, DisclosedMonitoring
from equiprog.report.terms import Terms
from equiprog.report.words import column_name, counted, group_name, joined, number, percent

OF_THE_DATA = (AlarmKind.INPUT, AlarmKind.MISSING)
MOST_NAMED = 3


def subject(group: Group | None, kind: AlarmKind, column: str, terms: Terms) -> str:
    """What a chart watches, in a few words."""
    who = "a small group" if group is None else "everyone" if group == EVERYONE else group_name(group, terms.labels)
    column = column_name(column, terms.labels)
    return {
        AlarmKind.CALIBRATION: f"{terms.cases.capitalize()}, {who}",
        AlarmKind.FLAG_RATE: f"Flags, {who}",
        AlarmKind.SHARE: f"Share of {terms.rows}, {who}",
        AlarmKind.SCORE: "The model's scores",
        AlarmKind.INPUT: f"Values of {column}",
        AlarmKind.MISSING: f"Missing {column}",
    }[kind]


def sentence(alarm: DisclosedAlarm, terms: Terms) -> str:
    up, counts = alarm.direction == "up", alarm.counts
    span = "" if alarm.since == alarm.period else f" from {alarm.since} to {alarm.period}"
    if alarm.kind is not AlarmKind.CALIBRATION:
        return share_sentence(alarm.group, alarm.kind, alarm.input, alarm.values, up, counts, terms, span=span)
    what = f"{'More' if up else 'Fewer'} {terms.cases} than expected {_where(alarm.group, terms)}{span}"
    if counts.observed is None or counts.expected is None:
        return f"{what}."
    return f"{what}. There were {counts.observed:,}, where {number(counts.expected)} were expected."


def share_sentence(
    group: Group | None,
    kind: AlarmKind,
    column: str,
    values: str,
    up: bool,
    counts: Counts,
    terms: Terms,
    then: str = "at baseline",
    span: str = "",
) -> str:
    """Of a rate that needs no outcome."""
    rate, where, column = _rate(counts), _where(group, terms), column_name(column, terms.labels)
    what, figure = {
        AlarmKind.FLAG_RATE: (f"The model flags {'more' if up else 'fewer'} {terms.rows} {where}", rate),
        AlarmKind.SHARE: (f"{'More' if up else 'Fewer'} {terms.rows} are {where}", rate),
        AlarmKind.SCORE: ("The model's scores have shifted", f"{rate} are {values}"),
        AlarmKind.INPUT: (f"The input “{column}” has changed", f"{rate} of its values are {values}"),
        AlarmKind.MISSING: (f"“{column}” is missing {'more' if up else 'less'} often", f"in {rate} of {terms.rows}"),
    }[kind]
    return (
        f"{what}{span}: {figure}, against {_share(counts.expected_rate)} {then}." if counts.rows else f"{what}{span}."
    )


def _where(group: Group | None, terms: Terms) -> str:
    if group is None:
        return "in a small group"
    return "overall" if group == EVERYONE else f"in “{group_name(group, terms.labels)}”"


def _rate(counts: Counts) -> str:
    if counts.observed is None or counts.others is None:
        return "few" if counts.observed is None else "nearly all"
    return _share(counts.rate)


def _share(share: float | None) -> str:
    return "under 1%" if share and share < 0.01 else percent(share)


def headline(disclosed: DisclosedMonitoring) -> str:
    new, count = sum(alarm.new for alarm in disclosed.alarms), len(disclosed.alarms)
    ongoing = sum(alarm.ongoing and not alarm.new for alarm in disclosed.alarms)
    if not count:
        unjudged = "" if any(disclosed.judged) else ", but no outcome has been judged"
        return f"No alarm up to {disclosed.periods.labels[-1]}{unjudged}."
    opening = f"{counted(new, 'new alarm')}." if new else "No new alarm."
    if new == count:
        return opening
    return f"{opening} {counted(count - new, 'earlier alarm')}, of which {ongoing or 'none'} still going on."


def advice(disclosed: DisclosedMonitoring, terms: Terms) -> list[str]:
    """What to do first comes first: a broken input explains every other alarm."""
    open_alarms, lines = [alarm for alarm in disclosed.alarms if alarm.new or alarm.ongoing], []
    kinds = {alarm.kind for alarm in open_alarms}
    inputs = dict.fromkeys(alarm.input for alarm in open_alarms if alarm.kind in OF_THE_DATA)
    if columns := [f"“{column_name(name, terms.labels)}”" for name in inputs]:
        named = joined(columns) if len(columns) <= MOST_NAMED else counted(len(columns), "input")
        lines.append(f"Check how {named} {'reach' if columns[1:] else 'reaches'} the model: unit, coding and source.")
    if of_outcomes := [alarm for alarm in open_alarms if alarm.kind is AlarmKind.CALIBRATION]:
        lines.append(_about_outcomes(of_outcomes, terms))
    if kinds and not lines:
        lines.append("Find out whether the patients have changed, or the model, or the data that feeds it.")
    return lines or ["Nothing needs doing. Run this again when there are more patients."]


def _about_outcomes(alarms: Sequence[DisclosedAlarm], terms: Terms) -> str:
    ongoing = [alarm for alarm in alarms if alarm.ongoing]
    groups = list(dict.fromkeys(alarm.group for alarm in ongoing or alarms))
    where = joined(_where(group, terms) for group in groups)
    if EVERYONE in groups or len(groups) > MOST_NAMED:
        where = "overall" if EVERYONE in groups else f"in {len(groups)} groups"
    if not ongoing:
        return f"For a time, the model's risks did not match the {terms.cases} {where}. Find out what happened then."
    return (
        f"The model's risks no longer match the {terms.cases} {where}. Look for a change in care or in recording. "
        "If it lasts, audit the recent patients and recalibrate."
    )


def state(alarm: DisclosedAlarm) -> str:
    now = "still going on" if alarm.ongoing else "now over"
    return f"new, {now}" if alarm.new else now


def coverage(disclosed: DisclosedMonitoring, terms: Terms) -> list[str]:
    """Which periods' outcomes are still to be judged, and what is not watched at all."""
    waiting, lines = disclosed.waiting, []
    if waiting and disclosed.watches_outcomes:
        named = joined(waiting)
        if len(waiting) > MOST_NAMED:
            named = f"{counted(len(waiting), disclosed.periods.every)} from {waiting[0]} to {waiting[-1]}"
        lines.append(f"{terms.cases.capitalize()} are not judged yet in {named}, since not all outcomes are in.")
        if not any(disclosed.judged) and len(waiting) > MOST_NAMED:
            lines[-1] += " If empty outcomes will stay empty, say with `--wait` how many days an outcome takes."
    if disclosed.watches_outcomes and (small := len(disclosed.flags) - len(disclosed.events)):
        lines.append(
            f"{terms.cases.capitalize()} are not watched in {counted(small, 'group')} that had too few at baseline."
        )
    return [*lines, *disclosed.notes]


def by_priority(disclosed: DisclosedMonitoring) -> list[DisclosedAlarm]:
    """New before earlier; then outcomes and inputs before what follows from them."""
    order = [AlarmKind.CALIBRATION, *OF_THE_DATA, AlarmKind.FLAG_RATE, AlarmKind.SCORE, AlarmKind.SHARE]
    return sorted(disclosed.alarms, key=lambda alarm: (not alarm.new, not alarm.ongoing, order.index(alarm.kind)))


def listed(disclosed: DisclosedMonitoring, terms: Terms, most: int) -> list[str]:
    alarms = by_priority(disclosed)
    lines = [f"{alarm.period} ({state(alarm)}): {sentence(alarm, terms)}" for alarm in alarms]
    return lines if len(lines) <= most else [*lines[: most - 1], f"And {len(lines) - most + 1} more, in the report."]
