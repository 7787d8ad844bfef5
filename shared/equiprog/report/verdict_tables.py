"""The tables of verdicts, with what each method gains and costs."""

from equiprog.data.groups import EVERYONE, Group, by_attribute
from equiprog.disclosure.per_thousand import change_per_thousand
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.verdicts import Verdict
from equiprog.methods.registry import METHODS
from equiprog.report import finding_words, verdict_words
from equiprog.report.html_tables import WITHHELD, Entry, Row, Table
from equiprog.report.metric_tables import difference, estimate, paired_change
from equiprog.report.terms import terms_of, title_of
from equiprog.report.threshold_tables import counts
from equiprog.report.words import METRIC_WORDS, UNDEFINED, capitalised, group_name

COSTS = ("precision_c1", "roc", "observed_expected", "calibration_slope", "brier", "net_benefit")
SHADES = {Verdict.HELPS: 0.06, Verdict.BETTER_CALIBRATED: 0.04, Verdict.HARMS: -0.1}
MOST_ROWS = 12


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
    """For the first screen: the leading method on everyone, the failed groups, the targets and the largest."""
    method, terms, chosen = verdict_words.leading_method(disclosed), terms_of(disclosed), disclosed.recommendation
    judgement, by_patient = disclosed.judgements[disclosed.models[0], method], disclosed.original[EVERYONE].alerts
    failed = [group for group in finding_words.named_failures(disclosed) if disclosed.judged(method, group)]
    by_size = sorted((target.group for target in judgement.targets), key=lambda at: -(disclosed.original[at].n or 0))
    largest = [group for members in by_attribute(by_size).values() for group in members[:2]]
    groups = list(dict.fromkeys([*failed, *disclosed.targets, *largest]))[:MOST_ROWS]
    others = [group for group in disclosed.original if group in groups and group not in failed]
    # The whole cohort was tested with every target's model, which is not what is advised if only some gain.
    whole, rows = [] if chosen and judgement.restricted else [EVERYONE], []
    for group in [*whole, *failed[:MOST_ROWS], *others]:
        changes = _changes(disclosed, method, group)[:2]
        if by_patient:
            texts = verdict_words.alert_changes(disclosed, method, group)
            changes = [Entry(text) if text else WITHHELD for text in texts]
        rows.append(
            Row(
                group_name(group, disclosed.labels),
                [_verdict(disclosed, method, group), *changes],
                reference=group in failed,
            )
        )
    columns = [f"Extra {terms.cases} caught per 1,000", "Extra false alarms per 1,000"]
    if by_patient:
        columns = ["Patients alerted in time", "Alerts per 100 patient-days"]
    return Table(["Verdict", *columns], rows, corner="Group", prose=True)


def by_group(disclosed: DisclosedResults, method: str) -> Table:
    """One method, on every group that it was judged on."""
    terms, rows = terms_of(disclosed), []
    for group in [EVERYONE, *(target.group for target in disclosed.judgements[disclosed.models[0], method].targets)]:
        now = [Entry(text) if text else WITHHELD for text in counts(disclosed, disclosed.original[group])]
        caught, alarms, _ = _changes(disclosed, method, group)
        entries = [now[0], now[1], caught, now[3], alarms, _verdict(disclosed, method, group)]
        rows.append(Row(group_name(group, disclosed.labels), entries, reference=group == EVERYONE))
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
