"""The findings in clinical words."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.findings import DisclosedFinding
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.findings import FindingKind
from equiprog.methods.registry import METHODS
from equiprog.report.terms import Terms, terms_of
from equiprog.report.words import (
    bounded,
    column_name,
    counted,
    decimal,
    group_name,
    group_names,
    joined,
    number,
    percent,
)

# By kind or metric, and direction; in the order that a clinician cares about them.
FAULTS = {
    (FindingKind.SENSITIVITY, -1): "misses more {cases}",
    ("observed_expected", 1): "understates the risk",
    ("observed_expected", -1): "overstates the risk",
    (FindingKind.FALSE_ALARMS, 1): "raises more false alarms",
    (FindingKind.RANKING, -1): "is worse at telling who is at risk",
    ("calibration_slope", -1): "makes high risks too high and low risks too low",
    ("calibration_slope", 1): "gives risks that are too close together",
}
# A search compares a group with the other patients. Its own risks may be right, or even off the other way.
RELATIVE_FAULTS = {
    ("observed_expected", 1): "puts the risk too low compared with other patients",
    ("observed_expected", -1): "puts the risk too high compared with other patients",
    ("calibration_slope", -1): "spreads the risks too far compared with other patients",
    ("calibration_slope", 1): "spreads the risks too little compared with other patients",
}
EXPLAINED = {
    FindingKind.SENSITIVITY: "A larger share of {cases} is missed in {groups}, where the risk is lower",
    FindingKind.FALSE_ALARMS: "False alarms are commoner in {groups}, where the risk is higher",
    FindingKind.RANKING: "It is harder to tell who is at risk in {groups}, where patients are more alike",
}
AUC_SCALE = " (0.5 is a coin toss, and 1 is perfect)"
# A shortfall in sensitivity that no committee would accept.
LARGE_GAP = 0.2
CASE_MIX = "That would be so even if every risk were right (case mix)."


class Statement(NamedTuple):
    """An item of a list, whose subject is set in bold."""

    subject: str
    sentences: Sequence[str]
    searched: bool = False  # its subject is a group that nobody named

    def __str__(self) -> str:
        return " ".join(filter(None, [self.subject and f"{self.subject}.", *self.sentences]))


def failed_groups(disclosed: DisclosedResults) -> dict[Group, list[DisclosedFinding]]:
    """The findings that case mix does not explain, of each group that may be named.

    The groups that the study names come first, then the whole cohort, and then those that the search found.
    """
    by_group: dict[Group, list[DisclosedFinding]] = defaultdict(list)
    for finding in disclosed.findings.found:
        # The search may find again what a test of a named group found.
        if finding.group is not None and not finding.explained:
            same = [found for found in by_group[finding.group] if found.metric == finding.metric]
            if finding.named or not same:
                by_group[finding.group] = [*(found for found in by_group[finding.group] if found not in same), finding]
    mild = {group for group, found in by_group.items() if {one.kind for one in found} == {FindingKind.FALSE_ALARMS}}
    relative = {group for group, found in by_group.items() if _only_relative(disclosed, group, found)}
    order = sorted(by_group, key=lambda at: (at not in disclosed.original, at in relative, at == EVERYONE, at in mild))
    return {group: sorted(by_group[group], key=lambda found: list(FAULTS).index(_key(found))) for group in order}


def _only_relative(disclosed: DisclosedResults, group: Group, found: Sequence[DisclosedFinding]) -> bool:
    """Of a named group whose own risks may be right. It decides the advice, so it reads the exact figures."""
    if group not in disclosed.original or any(finding.named for finding in found):
        return False
    exact = disclosed.private.findings_by_method[disclosed.baseline].found
    failures = [finding for finding in exact if finding.group == group and not finding.explained]
    return bool(failures) and all(map(is_relative, failures))


def named_failures(disclosed: DisclosedResults) -> list[Group]:
    """The failed groups that the study names, without the whole cohort."""
    return [group for group in failed_groups(disclosed) if group != EVERYONE and group in disclosed.original]


def searched_failures(disclosed: DisclosedResults) -> list[tuple[Group, DisclosedFinding]]:
    """The failed groups that nobody named, the clearest first, each with its main finding."""
    return [(group, found[0]) for group, found in failed_groups(disclosed).items() if group not in disclosed.original]


def gravest_failures(disclosed: DisclosedResults) -> list[Group]:
    """For the advice. Where one group is flagged too seldom, the others seem to have more false alarms."""
    found = failed_groups(disclosed)
    named = [group for group in named_failures(disclosed) if not _only_relative(disclosed, group, found[group])]
    grave = [group for group in named if any(one.kind is not FindingKind.FALSE_ALARMS for one in found[group])]
    return grave or named


def failures(disclosed: DisclosedResults, in_full: int | None = None) -> list[Statement]:
    """One for each failed group. With `in_full`, only so many of a group's findings get their figures."""
    terms = terms_of(disclosed, by_patient=True)
    statements: list[Statement] = []
    for group, found in failed_groups(disclosed).items():
        sentences = []
        for finding in found[:in_full]:
            sentences += [sentence(disclosed, finding), *([] if in_full else _case_mix(finding))]
        later = found[in_full:] if in_full else []
        # How far the risks are off is worth its figure.
        if later and later[0].metric == "observed_expected" and later[0].direction > 0:
            sentences.append(sentence(disclosed, later.pop(0)).replace(terms.subject, "It also", 1))
        if later:
            sentences.append(f"It also {joined(_fault(finding, terms) for finding in later[:2])}.")
        if any(AUC_SCALE in str(earlier) for earlier in statements):
            sentences = [text.replace(AUC_SCALE, "") for text in sentences]
        statements.append(
            Statement(group_name(group, disclosed.labels), sentences, searched=group not in disclosed.original)
        )
    return statements


def sentence(disclosed: DisclosedResults, finding: DisclosedFinding) -> str:
    terms = terms_of(disclosed, by_patient=True)
    fault = f"{terms.subject} {_fault(finding, terms)}"
    if finding.value is None and finding.bound is None:
        return f"{fault} (too few patients to show the figures)."
    write = percent if finding.kind in (FindingKind.SENSITIVITY, FindingKind.FALSE_ALARMS) else decimal
    if finding.metric == "observed_expected":
        write = _in_100
    value = write(finding.value.value) if finding.value else bounded(finding.bound or (0, 1))
    rest = "" if finding.rest is None else f", against {write(finding.rest)} in other patients"
    everyone = disclosed.original[EVERYONE]
    if finding.bound and (overall := (everyone.alerts or everyone).values[finding.metric]) is not None:
        rest = f", against {percent(1 - overall if finding.direction > 0 else overall)} overall"
    figures = {
        FindingKind.SENSITIVITY: f": it catches {value} of them{rest}",
        FindingKind.FALSE_ALARMS: f": it flags {value} of those without the outcome{rest}",
        FindingKind.RANKING: f": the AUC is {value}{rest}{AUC_SCALE}",
        "observed_expected": f": for every 100 {terms.cases} that it predicts, {value} occur",
        "calibration_slope": f": the calibration slope is {value}, and should be 1",
    }
    beside = rest if is_relative(finding) or not (finding.named or abs((finding.rest or 1) - 1) < 0.05) else ""
    if beside:
        figures["calibration_slope"] = f": the calibration slope (ideally 1) is {value}"
    return f"{fault}{figures[_key(finding)[0]]}{beside if finding.kind is FindingKind.CALIBRATION else ''}."


def _in_100(value: float | None) -> str:
    return number(value and 100 * round(value, 2))


def _key(finding: DisclosedFinding) -> tuple[str, int]:
    return finding.metric if finding.kind is FindingKind.CALIBRATION else finding.kind, finding.direction


def is_relative(finding: DisclosedFinding) -> bool:
    """Whether a searched group's risks are shown to be off only when they are set beside those of other patients."""
    if finding.named or finding.kind is not FindingKind.CALIBRATION:
        return False
    return not (finding.value and (finding.value.low > 1 if finding.direction > 0 else finding.value.high < 1))


def _fault(finding: DisclosedFinding, terms: Terms) -> str:
    return (RELATIVE_FAULTS if is_relative(finding) else FAULTS)[_key(finding)].format(cases=terms.cases)


def _case_mix(finding: DisclosedFinding) -> list[str]:
    predicted, left = (finding.direction * (part or 0) for part in (finding.predicted, finding.left))
    if min(predicted, left) < 0.01:
        return []
    ranking = finding.kind is FindingKind.RANKING
    first, second = (decimal(gap) if ranking else counted(round(100 * gap), "point") for gap in (predicted, left))
    return [f"Case mix predicts {first} of that gap, which leaves {second}."]


def without_failures(disclosed: DisclosedResults) -> str:
    """What to say where no group that the study names has a finding of its own; otherwise empty."""
    findings = disclosed.findings
    if unnamed := sum(finding.group is None for finding in findings.found):
        return f"The private report has {counted(unnamed, 'finding')} on patients who are too few to name here."
    if named_failures(disclosed):
        return ""
    if any(group != EVERYONE for group, _ in findings.tested):
        attributes = joined(
            (column_name(name, disclosed.labels) for name in disclosed.cohort.manifest.attributes), "or"
        )
        return f"No {'further' if failed_groups(disclosed) else 'clear'} failure was found by {attributes}."
    return "The groups cannot be compared, because there are too few of them, or too few outcomes."


def explained(disclosed: DisclosedResults, most: int = 3) -> list[str]:
    """The gaps that case mix explains, each kind with `most` groups by name."""
    by_kind, cases = defaultdict(list), terms_of(disclosed, by_patient=True).cases
    for finding in disclosed.findings.found:
        if finding.group is not None and finding.explained:
            by_kind[finding.kind].append(finding.group)
    lines = [
        f"{words.format(cases=cases, groups=group_names(by_kind[kind], disclosed.labels, most))}."
        for kind, words in EXPLAINED.items()
        if kind in by_kind
    ]
    return [*lines, CASE_MIX] if lines else []


def unseen_gap(disclosed: DisclosedResults) -> str:
    """Where even a large shortfall in sensitivity would often go unfound. That is the test's power, and no interval."""
    findings, terms = disclosed.findings, terms_of(disclosed, by_patient=True)
    known = {finding.group for finding in findings.found if finding.kind is FindingKind.SENSITIVITY}
    gaps = {group: gap for group, gap in findings.detectable.items() if group not in known and gap >= LARGE_GAP}
    names = group_names(sorted(gaps, key=lambda group: -gaps[group]), disclosed.labels)
    return names and f"There are too few {terms.cases} in {names} to be sure that {terms.model} works there."


def untargeted(disclosed: DisclosedResults) -> list[str]:
    """A gap that case mix explains needs another threshold at most, so it is offered only where there is no other."""
    titles = [METHODS[name].title for name in disclosed.study.methods if METHODS[name].targeted]
    skipped = None, EVERYONE, *disclosed.targets
    found = [finding for finding in disclosed.findings.found if finding.group not in skipped]
    found = [finding for finding in found if not finding.explained] or found
    groups = list(dict.fromkeys(finding.group for finding in found if finding.group))
    if not (titles and groups):
        return []
    line = json.dumps([group.name for group in (*disclosed.targets, *groups)], ensure_ascii=False)
    return [
        f"{titles[0]} was not tried on {group_names(groups, disclosed.labels, len(groups))}.",
        f"To try it, put this line in the study: `targets: {line}`.",
        "A group that is picked for its bad result can seem to improve by luck, so confirm any gain on new patients.",
    ]
