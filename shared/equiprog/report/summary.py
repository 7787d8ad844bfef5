"""The first screen of a report, which is also its brief, and the few lines for the terminal."""

from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.findings import FindingKind
from equiprog.methods.registry import METHODS
from equiprog.report import advice, caveats, finding_words, threshold_tables, verdict_tables, verdict_words
from equiprog.report.advice import Advice
from equiprog.report.finding_words import Statement
from equiprog.report.html_tables import WITHHELD, Table
from equiprog.report.terms import terms_of
from equiprog.report.words import (
    about,
    bounded,
    capitalised,
    compact,
    counted,
    few,
    group_name,
    group_names,
    joined,
    patients_in,
    percent,
)

MOST_FAILURES, MOST_CHANGES = 3, 3
MEASURE_NOTES = {
    "AUC": "AUC: how often {} is scored above one without.",
    "net benefit": "Net benefit: the share caught, less weighted false alarms.",
    "error": "Error: how far the risks are from the outcomes (log loss).",
}
# The command adds an empty line and three paths.
TERMINAL_LINES = 11


class SummaryBlock(NamedTuple):
    """The answer to one of the reader's questions."""

    heading: str
    before: str
    statements: list[Statement]
    after: str = ""


class Summary(NamedTuple):
    advice: Advice
    warnings: list[str]
    blocks: list[SummaryBlock]
    method: str  # the one whose verdicts are shown, as the summary calls it
    verdicts: Table | None
    notes: list[str]  # under that table
    certainty: list[str]


def summarise(disclosed: DisclosedResults) -> Summary:
    views = disclosed.by_score()
    blocks = [failures(view, MOST_FAILURES if len(views) == 1 else 2) for view in views]
    blocks += filter(None, [_change(disclosed)])
    leading = verdict_words.leading_method(disclosed)
    verdicts = verdict_tables.overview(disclosed) if leading else None
    return Summary(
        advice.advise(disclosed),
        caveats.warnings(disclosed),
        blocks,
        leading and capitalised(_called(disclosed)),
        verdicts,
        _table_notes(disclosed, leading, verdicts) if verdicts else [],
        caveats.brief(disclosed),
    )


def _table_notes(disclosed: DisclosedResults, leading: str, verdicts: Table) -> list[str]:
    entries, notes = [entry for row in verdicts.rows for entry in row.entries], []
    if not disclosed.original[EVERYONE].alerts:
        notes.append("Ranges are 95% confidence intervals.")
    for name, text in MEASURE_NOTES.items():
        if any(entry.doubt.startswith(name) for entry in entries):
            notes.append(text.format(terms_of(disclosed).one_with_outcome))
    if any(row.reference for row in verdicts.rows):
        notes.append("A failed group is in bold.")
    if WITHHELD in entries:
        notes.append("† Hidden for privacy.")
    if len(disclosed.judgements[disclosed.models[0], leading].targets) >= len(verdicts.rows):
        notes.append("Part 2 of the report has the other groups.")
    others = [disclosed.title(tried.method) for tried in verdict_words.judgements(disclosed) if tried.method != leading]
    return [*notes, f"Also tried, and not advised: {few(others)}."] if others else notes


def title(disclosed: DisclosedResults) -> str:
    """An audit of a file takes the file's name, which says little."""
    study = disclosed.study
    if disclosed.scores and study.name in ("study", study.data.title.rpartition(".")[0]):
        return f"Audit of {joined(f'“{score.column}”' for score in disclosed.scores)}"
    return study.name


def facts(disclosed: DisclosedResults) -> str:
    """Who is in it, in one line."""
    cohort, terms = disclosed.composition.cells[EVERYONE], terms_of(disclosed)
    if cohort.n is None or cohort.events is None or disclosed.original[EVERYONE].withheld:
        return f"At most {disclosed.min_cell} patients had the outcome, or lacked it. See the private report."
    size, patients = (about if disclosed.min_cell else counted)(cohort.n, terms.row), disclosed.composition.patients
    size += f" from {patients:,} patients" if disclosed.repeated_rows and patients else ""
    if alerts := disclosed.original[EVERYONE].alerts:
        whole = disclosed.scores or disclosed.cohort.manifest.cross_validated
        had = f"; {alerts.events:,}{'' if whole else ' of those tested'} had {terms.outcome}" if alerts.events else ""
        return f"{size}{had}."
    if disclosed.cohort.manifest.hourly:
        return f"{size}. In {cohort.events:,} pre-event hours, a warning of {terms.outcome} would be timely."
    cases = terms.outcome if cohort.events == 1 and terms.case != "case" else terms.cases_in_full
    lost = disclosed.study.outcome.weighted and disclosed.cohort.manifest.attrition[0].left_out
    weighted = " once weighted" if lost or disclosed.study.weight else ""
    size += " who were followed long enough" if lost else ""
    others = " They stand in for those who were not." if lost else ""
    return f"{size}, with {cohort.events:,} {cases} ({percent(cohort.values['rate'], 1)}{weighted}).{others}"


def performance(disclosed: DisclosedResults) -> str:
    """What the original does to everyone. It says what "caught" and "false alarm" mean."""
    cell, terms = disclosed.original[EVERYONE], terms_of(disclosed)
    if cell.alerts:
        return _alerts(disclosed, cell.alerts)
    events, caught, missed, alarms = threshold_tables.counts(disclosed, cell)
    ends, subject = advice.threshold_in_use(disclosed), terms.subject
    if ends and disclosed.recommendation and disclosed.given:  # The advice has the new threshold, and not this one.
        subject = f"At its threshold of {advice.threshold_text(disclosed.given, *ends)}, {terms.model}"
    sentences = [f"Overall, per 1,000 {terms.rows} there are {events} {terms.cases}."] if events else []
    if caught:
        sentences.append(f"{subject} flags {caught} of them (caught) and misses {missed}.")
    elif bound := cell.bounds.get("recall_c1"):
        sentences.append(f"It flags {bounded(bound)} of {'them' if events else f'the {terms.cases}'} (caught).")
    if alarms:
        sentences.append(f"It {'also flags' if caught else 'flags'} {alarms} other {terms.rows} (false alarms).")
    if caught and alarms and (right := cell.values["precision_c1"]) is not None:
        sentences.append(f"So {percent(right)} of its flags are right.")
    return " ".join(sentences)


def _alerts(disclosed: DisclosedResults, cell: DisclosedMetrics) -> str:
    values, bound, sentences = cell.values, cell.bounds.get("patient_sensitivity"), []
    if bound or values["patient_sensitivity"] is not None:
        share, lead = bounded(bound) if bound else percent(values["patient_sensitivity"]), values["lead_time_hours"]
        ahead = "" if lead is None else f", a median of {compact(lead)} {'hour' if lead == 1 else 'hours'} ahead"
        outcome = terms_of(disclosed, by_patient=True).outcome
        window = f"in the {disclosed.study.alerts.window:g} hours before its onset"
        sentences.append(f"Of the patients with {outcome}, {share} get an alert {window} (caught in time){ahead}.")
    if disclosed.recommendation or not verdict_words.judgements(disclosed):  # Otherwise the advice has it.
        sentences += filter(None, [advice.alert_burden(disclosed)])
    return " ".join(sentences)


def failures(disclosed: DisclosedResults, most: int) -> SummaryBlock:
    found = dict(zip(finding_words.failed_groups(disclosed), finding_words.failures(disclosed, 1), strict=True))
    named = [group for group, statement in found.items() if not statement.searched]
    searched = [statement for statement in found.values() if statement.searched]
    room = max(most - bool(searched), 2)
    statements = [found[group] for group in (named if len(named) <= room else named[: room - 1])]
    if more := named[len(statements) :]:
        statements.append(Statement("", [f"It also fails {group_names(more, disclosed.labels)}."]))
    if searched:
        statements.append(_found_by_search(disclosed, searched[0].sentences[0]))
    if nothing := finding_words.without_failures(disclosed):
        statements.append(Statement("", [nothing]) if searched else Statement(nothing.removesuffix("."), []))
    # The chart shows a low sensitivity, so the reader must be told why that is no failure.
    seen = any(found.explained and found.kind is FindingKind.SENSITIVITY for found in disclosed.findings.found)
    if (len(statements) < 2 or (seen and most == MOST_FAILURES)) and (explained := finding_words.explained(disclosed)):
        statements.append(Statement("", [explained[0], explained[-1]]))
    return SummaryBlock(f"Whom does {terms_of(disclosed).model} fail?", "", statements, performance(disclosed))


def _found_by_search(disclosed: DisclosedResults, fault: str) -> Statement:
    """The clearest such group with its `fault`, and the others by name."""
    (group, finding), *others = finding_words.searched_failures(disclosed)
    size = f"{counted(finding.rows, terms_of(disclosed).row.replace('hour', 'patient-hour'))}, " if finding.rows else ""
    subject = f"{capitalised(patients_in(group, disclosed.labels))} ({size}found by a search)"
    names = group_names([other for other, _ in others], disclosed.labels)
    return Statement(subject, [fault, f"The search also found a failure in {names}."] if others else [fault])


def changed_groups(disclosed: DisclosedResults, method: str) -> list[Group]:
    """Those that the method serves, the failed ones first; and everyone, if it is deployed as it was tested."""
    chosen, failed = disclosed.recommendation, finding_words.failed_groups(disclosed)
    judgement = disclosed.judgements[disclosed.models[0], method]
    judged = [comparison.group for comparison in judgement.targets]
    if chosen and judgement.separable:
        return sorted(chosen.targets, key=lambda group: group not in failed)
    groups = [group for group in failed if group in judged]
    if METHODS[method].targeted:
        groups += chosen.targets if chosen else [group for group in disclosed.shown_targets if group in judged][:1]
    return [*list(dict.fromkeys(groups))[: MOST_CHANGES - 1], EVERYONE]


def _change(disclosed: DisclosedResults) -> SummaryBlock | None:
    method, terms = verdict_words.leading_method(disclosed), terms_of(disclosed)
    lower = threshold_tables.lower_threshold(disclosed)
    if not method:
        return SummaryBlock("What would another threshold do?", lower, []) if lower else None
    groups, name = changed_groups(disclosed, method), _called(disclosed)
    statements = [
        Statement(group_name(group, disclosed.labels), [verdict_words.gain_and_cost(disclosed, method, group)])
        for group in groups[:MOST_CHANGES]
    ]
    unit = f"Per 1,000 {terms.rows}{' of each group' if groups != [EVERYONE] else ''}, with 95% confidence intervals:"
    before = "" if disclosed.original[EVERYONE].alerts else unit
    before = f"{advice.what_it_is(disclosed, method)} {before}".strip()
    if disclosed.recommendation:
        return SummaryBlock(f"What would {name} gain and cost?", before, statements)
    return SummaryBlock(f"What would {name} have gained and cost?", before, statements, lower)


def _called(disclosed: DisclosedResults) -> str:
    """The leading method, for a reader to whom its name says nothing."""
    if disclosed.recommendation:
        return "the repaired score" if disclosed.given else "the corrected model"
    word = "repair" if disclosed.given else "correction"
    return f"the first {word} tried" if len(verdict_words.judgements(disclosed)) > 1 else f"the {word} that was tried"


def summary_lines(disclosed: DisclosedResults) -> list[str]:
    """For the terminal. The least important go first, if there are too many."""
    summary = summarise(disclosed)
    lines = [(0, title(disclosed)), (0, facts(disclosed)), *((0, warning) for warning in summary.warnings[:2])]
    lines += [(0, f"Advice: {summary.advice.headline}"), (1, f"  {summary.advice.threshold}")]
    lines += [(4, f"  {reason}") for reason in summary.advice.reasons if not disclosed.recommendation]
    for block in summary.blocks:
        lines.append((1, f"{block.heading} {block.before or block.after}".strip()))
        for place, statement in enumerate(block.statements):
            sentences = statement.sentences[: 2 if statement.subject else 1]
            lines.append((2 + place, f"  {statement._replace(sentences=sentences)}"))
    kept = sorted(range(len(lines)), key=lambda place: lines[place][0])[:TERMINAL_LINES]
    return [lines[place][1] for place in sorted(kept)]
