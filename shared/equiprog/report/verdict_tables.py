"""The tables of verdicts, with what each method gains and costs."""

from collections import Counter

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.per_thousand import change_per_thousand
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.verdicts import Verdict
from equiprog.methods.registry import METHODS
from equiprog.report import verdict_words
from equiprog.report.heat_maps import difference, estimate, paired_change
from equiprog.report.html_tables import WITHHELD, Entry, Row, Table
from equiprog.report.terms import terms_of, title_of
from equiprog.report.threshold_tables import counts
from equiprog.report.words import METRIC_WORDS, UNDEFINED, capitalised, group_name

COSTS = ("precision_c1", "roc", "observed_expected", "calibration_slope", "brier", "net_benefit")
SHADES = {Verdict.HELPS: 0.06, Verdict.RANKS_BETTER: 0.02, Verdict.BETTER_CALIBRATED: 0.02, Verdict.HARMS: -0.1}
MOST_NAMED = 2  # other methods beside the leading one; more are only counted
MOST_ROWS = 9


def _verdict(disclosed: DisclosedResults, method: str, group: Group) -> Entry:
    (words, grounds), judged = verdict_words.verdict(disclosed, method, group), disclosed.judged(method, group)
    return Entry(words, SHADES.get(judged.verdict) if judged and group.conditions else None, grounds)


def _changes(disclosed: DisclosedResults, method: str, group: Group) -> list[Entry]:
    """Per 1,000: caught, false alarms, and caught beyond the matched control."""
    judged, digits = disclosed.judged(method, group), verdict_words.digits(disclosed)

    def entry(change: Estimate | None) -> Entry:
        return difference(change, digits, withheld=bool(judged and judged.events != 0))

    caught, alarms, over_control = change_per_thousand(disclosed, method, group)
    return [entry(caught), entry(alarms), Entry(UNDEFINED) if METHODS[method].keeps_order else entry(over_control)]


def overview(disclosed: DisclosedResults) -> Table:
    """For the first screen: the leading method's verdicts with their figures, and the other methods' in words."""
    method, terms, chosen = verdict_words.leading_method(disclosed), terms_of(disclosed), disclosed.recommendation
    others = [judgement.method for judgement in verdict_words.judgements(disclosed) if judgement.method != method]
    groups = dict.fromkeys([*disclosed.targets, *(chosen.targets if chosen else ())])
    shown = sorted(groups, key=lambda group: not (chosen and group in chosen.targets))[:MOST_ROWS]
    judgement, rows = disclosed.judgements[disclosed.models[0], method], []
    # The whole cohort was tested with every target's model, which is not what is advised if only some gain.
    whole = [] if chosen and judgement.restricted else [EVERYONE]
    by_patient = bool(disclosed.original[EVERYONE].alerts)
    for group in [*shown, *whole]:
        changes = _changes(disclosed, method, group)[:2]
        if by_patient:
            changes = [
                Entry(text) if text else WITHHELD for text in verdict_words.alert_changes(disclosed, method, group)
            ]
        entries = [_verdict(disclosed, method, group), *changes]
        if len(others) <= MOST_NAMED:
            entries += [_verdict(disclosed, other, group)._replace(doubt="") for other in others]
        else:
            tally = Counter(verdict_words.verdict(disclosed, other, group)[0] for other in others)
            entries.append(Entry("; ".join(f"{words} ({count})" for words, count in tally.most_common())))
        rows.append(Row(group_name(group), entries))
    columns = [title_of(disclosed, method), f"Its change in {terms.cases} caught", "Its change in false alarms"]
    if by_patient:
        columns[1:] = "Its patients alerted in time", "Its alerts per 100 patient-days"
    columns += map(disclosed.title, others) if len(others) <= MOST_NAMED else [f"The {len(others)} other methods"]
    if len(groups) > MOST_ROWS:
        rows.insert(MOST_ROWS, Row("More in the report", [Entry("")] * len(columns)))
    return Table(columns, rows, corner="" if by_patient else f"Per 1,000 {terms.rows}", prose=True)


def by_group(disclosed: DisclosedResults, method: str) -> Table:
    """One method, on every group that it was judged on."""
    terms, rows = terms_of(disclosed), []
    for group in [EVERYONE, *(target.group for target in disclosed.judgements[disclosed.models[0], method].targets)]:
        now = [Entry(text) if text else WITHHELD for text in counts(disclosed, disclosed.original[group])]
        caught, alarms, _ = _changes(disclosed, method, group)
        entries = [now[0], now[1], caught, now[3], alarms, _verdict(disclosed, method, group)._replace(doubt="")]
        rows.append(Row(group_name(group), entries, reference=group == EVERYONE))
    columns = [capitalised(terms.cases), "Caught now", "Change", "False alarms now", "Change", "Verdict"]
    return Table(columns, rows, corner=f"Per 1,000 {terms.rows}")


def costs(disclosed: DisclosedResults, group: Group) -> Table:
    """Every method, on one group."""
    before, terms = disclosed.original[group], terms_of(disclosed)
    _, caught, _, alarms = (Entry(text) if text else WITHHELD for text in counts(disclosed, before))
    first = [Entry(""), caught, alarms, Entry(""), *(estimate(before, name) for name in COSTS)]
    rows = [Row(title_of(disclosed, disclosed.baseline), first, reference=True)]
    for rival in disclosed.rivals(group):
        if disclosed.judged(rival.method, group):
            entries = [_verdict(disclosed, rival.method, group)._replace(doubt="")]
            entries += _changes(disclosed, rival.method, group)
            rows.append(Row(rival.title, [*entries, *(paired_change(disclosed, rival, group, name) for name in COSTS)]))
    columns = ["Verdict", f"{capitalised(terms.cases)} caught per 1,000", "False alarms per 1,000"]
    columns += ["Caught beyond a lower threshold", *(METRIC_WORDS[name].title for name in COSTS)]
    return Table(columns, rows)
