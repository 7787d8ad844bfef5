"""What another threshold would do: a table for each, and one of them all for paper."""

from collections.abc import Mapping
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.per_thousand import per_thousand
from equiprog.disclosure.results import DisclosedResults
from equiprog.report import advice, verdict_words
from equiprog.report.html_tables import WITHHELD, Entry, Table
from equiprog.report.metric_tables import group_row, rate
from equiprog.report.terms import terms_of, title_of
from equiprog.report.words import capitalised, number

# A round threshold that is nearer than this share to the one in use would only repeat it.
TOO_NEAR = 0.08
MOST_GROUPS = 60


class ThresholdStop(NamedTuple):
    threshold: float
    label: str
    in_use: bool
    cells: Mapping[Group, DisclosedMetrics]


class ThresholdChoice(NamedTuple):
    title: str
    panes: list[tuple[str, bool, Table]]  # each with its label, and whether it is the one in use
    on_paper: Table


def counts(disclosed: DisclosedResults, cell: DisclosedMetrics) -> tuple[str, str, str, str]:
    """Per 1,000: the events, those caught and missed, and the false alarms; empty where withheld. They add up."""
    figures, digits = per_thousand(disclosed, cell), verdict_words.digits(disclosed)
    events, caught, alarms = (None if figure is None else round(figure, digits) for figure in figures)
    missed = None if events is None or caught is None else events - caught
    first, second, third, fourth = (
        "" if one is None else number(one, digits) for one in (events, caught, missed, alarms)
    )
    return first, second, third, fourth


def stops(disclosed: DisclosedResults, method: str) -> list[ThresholdStop]:
    """Round thresholds and the one in use, from that which flags the most. `method` is the original or the advised."""
    key, original = (disclosed.models[0], method, ""), method == disclosed.baseline
    given, by_threshold = disclosed.given if original else None, disclosed.by_threshold.get(key, {})
    ends = advice.threshold_in_use(disclosed)
    if not original:
        exported = (disclosed.advice or {}).get("thresholds", {}).get(EVERYONE.label)
        ends = None if exported is None else (exported, exported)
    found = [ThresholdStop(at, advice.threshold_text(given, at), False, cells) for at, cells in by_threshold.items()]
    if ends and found:
        middle, step = sum(ends) / 2, abs(found[-1].threshold - found[0].threshold) / len(found)
        near = min(TOO_NEAR * abs(middle), step / 2)
        found = [stop for stop in found if not ends[0] - near <= stop.threshold <= ends[1] + near]
        found.append(ThresholdStop(middle, advice.threshold_text(given, *ends), True, disclosed.results[key].cells))
    return sorted(found, key=lambda stop: stop.threshold, reverse=bool(given and given.lower_is_riskier))


def lower_threshold(disclosed: DisclosedResults) -> str:
    """What the next threshold that flags more would do to everyone; empty if that cannot be shown."""
    found, terms = stops(disclosed, disclosed.baseline), terms_of(disclosed)
    place = next((place for place, stop in enumerate(found) if stop.in_use), 0)
    if not place or disclosed.original[EVERYONE].alerts or len(disclosed.scores) > 1:
        return ""
    now, then = (counts(disclosed, found[at].cells[EVERYONE])[2:] for at in (place, place - 1))
    if not all(now + then) or now == then:
        return ""
    return (
        f"At a threshold of {found[place - 1].label}, {terms.model} would miss {then[0]} {terms.cases} per 1,000 "
        f"{terms.rows} instead of {now[0]}, with {then[1]} false alarms instead of {now[1]}."
    )


def choice(disclosed: DisclosedResults, method: str) -> ThresholdChoice | None:
    if len(found := stops(disclosed, method)) < 2:
        return None
    terms, groups = terms_of(disclosed), list(disclosed.original)[:MOST_GROUPS]
    cases = capitalised(terms.cases)
    columns = [cases, "Caught", "Missed", "False alarms", "Sensitivity", "Flags that are right (PPV)"]
    panes = []
    paper: dict[Group, list[Entry]] = {group: [] for group in groups}
    for stop in found:
        rows = []
        for group in groups:
            cell = stop.cells[group]
            texts = counts(disclosed, cell)
            entries = [Entry(text) if text else WITHHELD for text in texts]
            rows.append(group_row(disclosed, cell, [*entries, rate(cell, "recall_c1"), rate(cell, "precision_c1")]))
            paper[group].append(Entry(entries[2].text, doubt=entries[3].text, boxed=stop.in_use))
        role = "in use" if method == disclosed.baseline else "advised"
        label = f"{stop.label} ({role})" if stop.in_use else stop.label
        panes.append((label, stop.in_use, Table(columns, rows, corner=f"Per 1,000 {terms.rows}")))
    rows = [group_row(disclosed, disclosed.original[group], entries) for group, entries in paper.items()]
    caption = f"{cases} missed per 1,000 {terms.rows} and, in brackets, false alarms"
    on_paper = Table([label for label, _, _ in panes], rows, caption=caption, corner="Threshold")
    return ThresholdChoice(title_of(disclosed, method), panes, on_paper)
