"""The few sentences of the paper's analyses."""

from collections import Counter, defaultdict

from equiprog.data.groups import Group
from equiprog.disclosure import analyses
from equiprog.disclosure.results import DisclosedResults
from equiprog.methods.registry import ORIGINAL
from equiprog.report.words import column_name, counted, joined, percent

MOST_NAMED = 3
LEAST_SHIFT = 0.02


def notes(disclosed: DisclosedResults, group: Group) -> dict[str, list[str]]:
    """What did not go as planned for this group, with the methods that it happened to."""
    titles = defaultdict(list)
    for result in disclosed.rivals(group):
        if result.target == group.name:
            for note, count in Counter(choice.note for choice in result.choices if choice.note).items():
                folds = counted(len(result.choices), disclosed.fold_word)
                titles[f"in {count} of {folds}, {note}. {result.counts}".strip()].append(result.title)
    return titles


def importance_shift(disclosed: DisclosedResults, target: Group) -> str:
    models = analyses.explained(disclosed, target, target)
    if ORIGINAL not in models or disclosed.featured not in models:
        return ""
    before, after, parts = analyses.shares(models[ORIGINAL]), analyses.shares(models[disclosed.featured]), []
    by_rise = sorted(before, key=lambda name: before[name] - after[name])
    for word, sign, ordered in ("more", 1, by_rise), ("less", -1, by_rise[::-1]):
        moved = [name for name in ordered[:MOST_NAMED] if sign * (after[name] - before[name]) >= LEAST_SHIFT]
        shifts = ((column_name(name, disclosed.labels), percent(before[name]), percent(after[name])) for name in moved)
        if named := [f"{name} ({old} to {new})" for name, old, new in shifts]:
            parts.append(f"{word} on {joined(named)}")
    title = disclosed.title(disclosed.featured)
    if not parts:
        return f"No variable's share of importance differs by {LEAST_SHIFT * 100:g} points under {title}."
    return f"On these patients {title} relies {', and '.join(parts)}."
