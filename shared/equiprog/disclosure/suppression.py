"""Which figures of each evaluation may be shared, given all else that is shared."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, OWN, ROUTED, Group
from equiprog.disclosure.small_cells import Counts, SmallCells
from equiprog.evaluation.metrics import ALL_METRICS
from equiprog.evaluation.results import Evaluation
from equiprog.methods.registry import METHODS

# The metrics that no one threshold decides.
OF_RISKS = frozenset(("pr_c1", "pr_c0", "roc", "average_precision", "brier", "observed_expected", "calibration_slope"))
# With no more distinct risks than this, those metrics tell who was flagged too.
COARSE = 3

ResultKey = tuple[str, str, str]  # model, method, target


class SuppressedGroups(NamedTuple):
    """The groups that lose their caught and missed counts, and those that lose their falsely flagged and cleared."""

    events: frozenset[Group]
    non_events: frozenset[Group]

    def metrics(self, group: Group, evaluation: Evaluation) -> frozenset[str]:
        """All that would give the group's hidden counts away."""
        sides = {"recall_c1": group in self.events, "recall_c0": group in self.non_events}
        if not any(sides.values()):
            return frozenset()
        spared = OF_RISKS if len(evaluation.metrics[0].bands) > COARSE else frozenset()
        return frozenset(name for name in ALL_METRICS if sides.get(name, name not in spared))


class CellSuppression:
    """`blind` are the targets whose model, when routed, may serve patients outside them."""

    def __init__(
        self, first: Evaluation, small: SmallCells, targets: Sequence[Group], blind: Collection[Group]
    ) -> None:
        self._hide, self._targets, self._blind = small.hidden, targets, blind
        counts = {cell.group: Counts(cell.patients.events, cell.patients.non_events) for cell in first.metrics}
        self.sizes = small.hidden_sizes(counts)

    def scores(self, evaluations: Iterable[Evaluation]) -> dict[ResultKey, SuppressedGroups]:
        """No given score is derived from another, so each is suppressed alone."""
        return {key: groups for score in evaluations for key, groups in self.study([score]).items()}

    def study(self, evaluations: Sequence[Evaluation]) -> dict[ResultKey, SuppressedGroups]:
        """Each model's original comes before its methods, and a method's targets before its routing."""
        events = self._side(evaluations, "caught", "missed")
        non_events = self._side(evaluations, "falsely_flagged", "cleared")
        return {key: SuppressedGroups(events[key], non_events[key]) for key in events}

    def _side(self, evaluations: Sequence[Evaluation], *kinds: str) -> dict[ResultKey, frozenset[Group]]:
        hidden: dict[ResultKey, frozenset[Group]] = {}
        originals: dict[str, frozenset[Group]] = {}
        by_risks: dict[tuple[str, str], frozenset[Group]] = {}
        for evaluation in (evaluation for evaluation in evaluations if evaluation.metrics):
            model, method, target = evaluation.model, evaluation.method, evaluation.target
            counts = {cell.group: Counts(*attrgetter(*kinds)(cell.patients)) for cell in evaluation.metrics}
            # A method may keep the original for a group, and a change is shown beside the original's figure.
            base = originals.get(model, self.sizes)
            risks = model, (method in METHODS and METHODS[method].risks_of) or method
            parts = {group: hidden.get((model, method, group.name), base) for group in self._targets}
            lost = {group for group, part in parts.items() if group in part}
            if target == ROUTED:
                lost = lost.union(*(parts[group] for group in self._blind))
                found = self._derived(counts, base, lost, kept=())
            elif target == "" and risks in by_risks:
                # The same risks as an earlier method, with other thresholds for some targets.
                base = by_risks[risks]
                found = self._derived(counts, base, self._hide(counts, base) & set(self._targets), self._targets)
            else:
                found = self._hide(counts, base | lost if target == OWN else base)
            hidden[model, method, target] = found
            originals.setdefault(model, found)
            if target == "":
                by_risks.setdefault(risks, found)
        return hidden

    def _derived(
        self, counts: Mapping[Group, Counts], base: frozenset[Group], lost: Collection[Group], kept: Sequence[Group]
    ) -> frozenset[Group]:
        """For flags that differ from shown ones on the targets alone.

        No other group can cover for a small one, since its counts are known from there. And the change in a total is
        the change in the targets, which would give away one that is `lost`.
        """
        needed, exposed = self._hide(counts, base), not base.issuperset(lost)
        if needed == base and not exposed:
            return base
        shown = {*kept, *([] if exposed else [EVERYONE])} - base - set(lost)
        return self._hide(counts, counts.keys() - shown)
