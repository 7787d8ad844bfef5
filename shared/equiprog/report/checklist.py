"""The items of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378): where the report answers each, and what is left."""

from collections.abc import Mapping
from typing import NamedTuple


class ChecklistItem(NamedTuple):
    number: str
    topic: str
    sections: tuple[str, ...] = ()  # the anchors of those that answer it
    author: str = ""  # what only the author knows
    development: bool = False  # it applies only where a model is trained


ITEMS = [
    ChecklistItem("1, 2", "Title and abstract", (), "Write them; the summary has the figures."),
    ChecklistItem("3a-c", "Background", (), "The clinical context, the model's purpose, and known inequalities."),
    ChecklistItem("4", "Objectives", (), "Whether the study develops a model, evaluates one, or both."),
    ChecklistItem("5a-b", "Source and dates of the data", (), "The source, why it was used, and its dates."),
    ChecklistItem("6a", "Setting", (), "The kind of care, and the centres."),
    ChecklistItem("6b", "Eligibility", ("flow",), "The criteria that were applied before this file was made."),
    ChecklistItem("6c", "Treatments", (), "Those received, and how they were handled."),
    ChecklistItem("7", "Data preparation", ("method",), "Any cleaning that was done before."),
    ChecklistItem("8a", "Outcome and horizon", ("method",), "How it was assessed, and whether alike in all groups."),
    ChecklistItem("8b-c", "Assessment of the outcome", (), "Who assessed it, and any blinding."),
    ChecklistItem("9a", "Choice of predictors", ("method",), "Why these were on offer.", development=True),
    ChecklistItem("9b-c", "Definition of predictors", (), "How, when and by whom each was measured."),
    ChecklistItem("10", "Sample size", ("certainty",), "How the size was arrived at."),
    ChecklistItem("11", "Missing data", ("table-1", "flow", "method")),
    ChecklistItem("12a-c", "Use of the data, predictors and model", ("method",), development=True),
    ChecklistItem("12d, 23b", "Variation between clusters", ("sites",)),
    ChecklistItem("12e", "Measures of performance", ("metrics",)),
    ChecklistItem("12f, 24", "Model updating", ("changes", "method")),
    ChecklistItem("12g", "How predictions were calculated", ("method",)),
    ChecklistItem("13", "Class imbalance", ("method",)),
    ChecklistItem("14", "Fairness", ("findings", "changes", "attributes"), "Why these groups were chosen."),
    ChecklistItem(
        "15", "Output and thresholds", ("other-thresholds", "method"), "The clinical reason for the threshold."
    ),
    ChecklistItem("16, 20c", "Training against evaluation data", (), "Any differences between the two."),
    ChecklistItem("17", "Ethical approval", (), "The committee, and consent or its waiver."),
    ChecklistItem(
        "18a-f", "Open science", (), "Funding, interests, protocol, registration, and data and code sharing."
    ),
    ChecklistItem("19", "Patient and public involvement", (), "Describe it, or say that there was none."),
    ChecklistItem("20a", "Flow of participants", ("flow",), "Follow-up time, if it applies."),
    ChecklistItem("20b", "Characteristics", ("table-1", "cohort"), "Dates and treatments."),
    ChecklistItem("21", "Participants and outcomes in each analysis", ("flow", "findings")),
    ChecklistItem("22", "The full model", (), "Run `equiprog export`, and say who may use it.", development=True),
    ChecklistItem("23a", "Performance, with intervals, by group", ("findings", "calibration", "decision-curves")),
    ChecklistItem("25", "Interpretation", (), "Set the advice beside other studies."),
    ChecklistItem("26", "Limitations", ("certainty",), "Those of the data and its collection."),
    ChecklistItem("27a-c", "Use in care", (), "Handling of poor inputs, the users' part, and next steps."),
]
# An item that rests on its first section alone is the author's where the report lacks that.
NEEDS_FIRST = {"12d, 23b": "If there are several centres, how results vary.", "12f, 24": "Say that none was tried."}


def answers(titles: Mapping[str, str], trains: bool) -> list[tuple[ChecklistItem, dict[str, str]]]:
    """Each item that applies, with the titles by anchor of the sections that this report has for it."""
    found = []
    for item in (item for item in ITEMS if trains or not item.development):
        sections = {anchor: titles[anchor] for anchor in item.sections if anchor in titles}
        if item.number in NEEDS_FIRST and item.sections[0] not in titles:
            sections = {}
        author = item.author or ("" if sections else NEEDS_FIRST.get(item.number, "This report cannot show it."))
        found.append((item._replace(author=author), sections))
    return found
