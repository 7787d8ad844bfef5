"""How sure the summary is, and what else a committee must know before it acts."""

import re
from collections import defaultdict

from equiprog.data.cells.kinds import name_words
from equiprog.disclosure.results import DisclosedResults
from equiprog.methods.registry import METHODS
from equiprog.report import finding_words, verdict_words
from equiprog.report.terms import terms_of
from equiprog.report.words import column_name, counted, decimal_range, few, joined, percent

# Words in a column's name that suggest one of the traits which 45 CFR 92.210 lists.
PROTECTED = re.compile(r"(?<![a-z])(race|racial|ethnic\w*|hispanic|origin|sex|gender|(fe)?male|age|disab\w*)(?![a-z])")


def warnings(disclosed: DisclosedResults) -> list[str]:
    """What may make every figure beside the point."""
    unused = [f"“{column}”" for column in disclosed.cohort.manifest.unused_weights]
    if not unused or disclosed.study.weight:
        return []
    return [
        f"{joined(unused[:3])} may be a survey weight and was not used, so the figures describe this sample alone. "
        "To use it, give `weight` or `--weight`."
    ]


def brief(disclosed: DisclosedResults) -> list[str]:
    """For the first screen."""
    if disclosed.scores:
        lines = [
            "A gap is called a failure only if it is unlikely to be chance. Results may differ elsewhere, or later."
        ]
    else:
        fitted = "repair" if disclosed.given else "model"
        where = "at sites" if disclosed.study.protocol.kind == "sites" else "on patients"
        lines = [f"Every {fitted} was tested {where} that it had not learned from."]
        lines += [] if disclosed.recommendation else ["Check it on your own patients before use."]
        lines += filter(None, [at_a_new_site(disclosed)])
    if len(tried := verdict_words.judgements(disclosed)) > 2 and disclosed.recommendation:
        lines.append(
            f"The advised method is the best of {len(tried)} that were tried, so expect it to do a little worse in use."
        )
    if any(target.rule for target in disclosed.targets) and disclosed.compared:
        lines.append("If a target was found by a search of these patients, expect a smaller gain in use.")
    return [*lines, *of_the_figures(disclosed)]


def of_the_figures(disclosed: DisclosedResults) -> list[str]:
    """What holds for a validation too."""
    lines = []
    if any(not finding.named for view in disclosed.by_score() for finding in view.findings.found):
        lines.append("The search tried many groups, so the failures that it found may be exaggerated.")
    lines += filter(None, [finding_words.unseen_gap(disclosed)])
    if disclosed.composition.left_out:
        lines.append("Some of the data was left out; the report's flow diagram says why.")
    if disclosed.study.weight:
        lines.append("Rates are weighted to the population; the counts are not.")
    if disclosed.min_cell:
        lines.append("For privacy, counts are rounded to a multiple of 5, and small ones are hidden.")
    return lines


def asides(disclosed: DisclosedResults) -> list[str]:
    lines, models = [], disclosed.models
    if not disclosed.targets and any(METHODS[method].targeted for method in disclosed.study.methods):
        lines.append("No group was a target, so no model was fitted to one. Name some in `targets` to try.")
    if titles := list(dict.fromkeys(result.title for result in disclosed.inapplicable)):
        lines.append(f"{few(titles)} could not run in some or all cases; the report says why.")
    if len(models) > 1:
        lines.append(f"These figures are for the first of the study's {len(models)} models: {models[0]}.")
    return lines


def protected_inputs(disclosed: DisclosedResults) -> list[str]:
    """The model's columns that are attributes of the study, or are named like a protected trait."""
    manifest = disclosed.cohort.manifest
    grouped = {column for attribute in manifest.attributes.values() for column in attribute.inputs}
    columns = [*manifest.number_names, *manifest.levels, *(channel.name for channel in manifest.channels)]
    return [
        column_name(name, disclosed.labels) for name in columns if name in grouped or PROTECTED.search(name_words(name))
    ]


def attribute_use(disclosed: DisclosedResults, method: str) -> str:
    """Of attributes at prediction time, beyond the model's inputs."""
    cohort, kind = disclosed.cohort, METHODS[method]
    served = [target for target in disclosed.targets if cohort.may_read(target) and disclosed.cell(method, target)]
    names = joined(
        dict.fromkeys(column_name(name, disclosed.labels) for target in served for name in target.attributes)
    )
    readable = joined(
        column_name(name, disclosed.labels)
        for name, attribute in cohort.manifest.attributes.items()
        if not attribute.blind
    )
    return kind.attribute_use(readable, names)


def advised_use(disclosed: DisclosedResults) -> list[str]:
    """What the model that is advised reads of race, sex or age."""
    if disclosed.scores:
        return []
    method = disclosed.recommendation.method if disclosed.recommendation else ""
    manifest, lines = disclosed.cohort.manifest, []
    if method and disclosed.given and METHODS[method].adds_features:
        lines = [
            f"It needs {counted(len(manifest.number_names) + len(manifest.levels), 'item')} of data beside the score."
        ]
    if use := method and attribute_use(disclosed, method):
        read = not disclosed.given and all(one.inputs or one.blind for one in manifest.attributes.values())
        return [*lines, f"It uses {use}{'. The original reads that data too' if read else ''}."]
    inputs = [] if disclosed.given else protected_inputs(disclosed)
    return [f"The model's inputs include {joined(inputs)}."] if inputs else lines


def attribute_sentences(disclosed: DisclosedResults) -> list[str]:
    inputs, by_use = protected_inputs(disclosed), defaultdict(list)
    for method in disclosed.applicable:
        if use := attribute_use(disclosed, method):
            by_use[use].append(disclosed.title(method))
    lines = [f"Every model here reads {joined(inputs)} as input." if inputs else "No model reads a group as input."]
    if disclosed.given:
        lines = ["What the score itself reads is not known here."]
        lines += [f"A repair that reads the predictors reads {joined(inputs)} among them."] if inputs else []
    lines += [f"{few(titles)} {'uses' if len(titles) == 1 else 'use'} {use}." for use, titles in by_use.items()]
    if blind := disclosed.study.group_blind:
        lines.append(
            f"Under `group_blind`, nothing reads {joined(blind)} at prediction time, though training may use it "
            "to pick copies, and other columns may stand in for it."
        )
    if inputs or by_use:
        lines.append(
            "In the US, 45 CFR 92.210 requires a covered provider to make reasonable efforts to identify tools whose "
            "inputs measure race, color, national origin, sex, age or disability, and to mitigate the risk of "
            "discrimination from them."
        )
    return lines


def at_a_new_site(disclosed: DisclosedResults) -> str:
    """Empty where too few sites can be pooled."""
    pooled = disclosed.sites[0].pooled if disclosed.sites else {}
    phrases = []
    if found := pooled.get("recall_c1"):
        phrases.append(f"a sensitivity of {' to '.join(map(percent, found.predicted))}")
    if found := pooled.get("roc"):
        phrases.append(f"an AUC of {decimal_range(found.predicted)}")
    if found := pooled.get("observed_expected"):
        phrases.append(f"{decimal_range(found.predicted)} times the predicted {terms_of(disclosed).cases}")
    return f"At a new site like these, expect {terms_of(disclosed).model} to have {joined(phrases)}." if phrases else ""
