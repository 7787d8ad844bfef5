"""Where a patient's race, sex or age has a say in their flag, which a hospital must be able to account for."""

import re
from collections import defaultdict

from equiprog.data.cells.kinds import name_words
from equiprog.disclosure.results import DisclosedResults
from equiprog.methods.registry import METHODS
from equiprog.report.words import few, joined

# Words in a column's name that suggest one of the traits which 45 CFR 92.210 lists.
PROTECTED = re.compile(r"(?<![a-z])(race|racial|ethnic\w*|hispanic|origin|sex|gender|(fe)?male|age|disab\w*)(?![a-z])")


def protected_inputs(disclosed: DisclosedResults) -> list[str]:
    """The model's columns that are attributes of the study, or are named like a protected trait."""
    manifest = disclosed.cohort.manifest
    grouped = {column for attribute in manifest.attributes.values() for column in attribute.inputs}
    columns = [*manifest.number_names, *manifest.levels, *(channel.name for channel in manifest.channels)]
    return [name for name in columns if name in grouped or PROTECTED.search(name_words(name))]


def uses(disclosed: DisclosedResults, method: str) -> str:
    """Of attributes at prediction time, beyond the model's inputs."""
    cohort, kind = disclosed.cohort, METHODS[method]
    served = [target for target in disclosed.targets if cohort.may_read(target) and disclosed.cell(method, target)]
    names = joined(dict.fromkeys(name for target in served for name in target.attributes))
    readable = joined(name for name, attribute in cohort.manifest.attributes.items() if not attribute.blind)
    return kind.attribute_use(readable, names)


def sentences(disclosed: DisclosedResults) -> list[str]:
    inputs, by_use = protected_inputs(disclosed), defaultdict(list)
    for method in disclosed.applicable:
        if use := uses(disclosed, method):
            by_use[use].append(disclosed.title(method))
    lines = [f"Every model here reads {joined(inputs)} as input." if inputs else "No model reads a group as input."]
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
