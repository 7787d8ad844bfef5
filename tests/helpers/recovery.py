"""Which counts of 1 to 10 a study's tables leave one value for, by integer programming.

The unknowns are, for each combination of groups and each outcome, its patients and how many of them each model flags.
The reader is given more than the files say: which combinations are empty, and where two models flag the same patients.
Each row is one patient with a weight of 1, which is the reader's best case.
"""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from equiprog.data.groups import OWN
from equiprog.evaluation.metrics import Confusion

RATES = {True: "recall_c1", False: "recall_c0"}
MOST_UNKNOWNS = 1200
# How far 1,000 bootstrap samples may misjudge a variance.
NOISE = 0.15


class Reader:
    """`flags` are by method and target. If `rounded`, it knows the rules and checks that the figures obey them."""

    def __init__(self, outcome, members, flags, rounded):
        self.outcome, self.members, self.flags, self.rounded = outcome, members, flags, rounded
        atom = np.unique(np.vstack([*members.values(), outcome]), axis=1, return_inverse=True)[1].ravel()
        self.atoms = [atom == code for code in range(atom.max() + 1)]
        self.places, self.truth, self.whole, self.facts, self.counts = {}, [], [], [], {}

    def unknown(self, key, truth, whole=True):
        if key not in self.places:
            self.places[key] = len(self.truth)
            self.truth.append(truth)
            self.whole.append(whole)
        return np.eye(1, MOST_UNKNOWNS, self.places[key])[0]

    def count(self, group, event, *models):
        """Its patients with this outcome whom all these models flag, as a sum of unknowns."""
        total = np.zeros(MOST_UNKNOWNS)
        for code, rows in enumerate(self.atoms):
            if self.members[group][rows][0] and self.outcome[rows][0] == event:
                total += self._in_atom(code, {self.flags[model][rows].tobytes() for model in models})
        return total

    def _in_atom(self, code, patterns):
        key, flagged = (code, frozenset(patterns)), [np.frombuffer(pattern, np.bool_) for pattern in patterns]
        new, size = key not in self.places, self.atoms[code].sum()
        found = self.unknown(key, np.all(flagged, axis=0).sum() if patterns else size)
        if new and patterns:
            wider = [self._in_atom(code, patterns - {pattern}) for pattern in patterns]
            for count in wider:
                self.know(count - found, 0)
            if len(wider) == 2:
                self.know(self._in_atom(code, set()) - sum(wider) + found, 0)
        return found

    def value(self, count):
        return count[: len(self.truth)] @ self.truth

    def know(self, count, low=-np.inf, high=np.inf):
        assert low - 1e-6 <= self.value(count) <= high + 1e-6, "the figure is not what the rules say"
        self.facts.append((count, low - 1e-7, high + 1e-7))

    def guess(self, count, low, high):
        """What is nearly always so. The reader gets it only where it is."""
        if low <= self.value(count) <= high:
            self.know(count, low, high)

    def read_metrics(self, table, non_events):
        """`non_events` by group has those that no column gives, but that a specificity's interval would."""
        self.shown, self.sizes = {}, {}
        for line in table.filter(pl.col("target").ne_missing(OWN)).iter_rows(named=True):
            model, group = (line["method"], line["target"] or ""), (line["attribute"], line["group"])
            self.shown.setdefault((model, group), {})[line["metric"]] = line
            self.sizes[group, True] = line["events"]
            self.sizes[group, False] = line["n"] - line["events"] if line["n"] else non_events.get(group)
        for (group, event), shown in self.sizes.items():
            size = self.counts[group, event] = self.count(group, event)
            self.counts[group, "all"] = size + self.count(group, not event)
            self.know(self.counts[group, "all"], 1)
            if not self.rounded:
                self.know(size, *([shown] * 2 if shown else []))
            elif shown is None:
                self.know(size, 0, 11)
            else:
                assert shown % 5 == 0
                self.know(size, max(shown - 4, 12), shown + 4)
                # A verdict, a pale bar and the disparity's groups tell whether there are 20 events.
                self.know(size, *((20, np.inf) if self.value(size) >= 20 else (0, 19)))
        for (model, group), lines in self.shown.items():
            for event, metric in RATES.items():
                self._read_rate(model, group, event, lines[metric])
            if self.rounded:
                self._check_derived(group, lines)

    def _read_rate(self, model, group, event, line):
        size, flagged, shown = self.counts[group, event], self.count(group, event, model), self.sizes[group, event]
        right = self.counts[group, event, model, "right"] = flagged if event else size - flagged
        wrong = self.counts[group, event, model, "wrong"] = size - right
        if line["value"] is not None and not self.rounded:
            self.know(right, *[round(line["value"] * shown)] * 2)
        elif line["value"] is not None:
            count = round(line["value"] * shown / 5) * 5
            assert line["value"] * shown == pytest.approx(count)
            self.know(right, 11)
            self.know(wrong, 11)
            # The secret shift, times the size. It is the same under every method.
            key = "shift", group, event
            if key not in self.places:
                self.unknown(key, 0, whole=False)
            shift = self.unknown(key, 0)
            rules = [(shift, 0, np.inf), (5 * size - shift, 0, np.inf)]
            rules += [(shown * right + shift - count * size, 0, np.inf)] * (count > 10)
            rules += [(shown * right + shift - (count + 5) * size, -np.inf, 0)] * (count < shown - 10)
            self.facts += rules
        elif self.rounded and shown:
            assert line["at_least"] <= self.value(right) / self.value(size) <= line["at_most"]
            fewer, more = (wrong, right) if line["at_most"] == 1 else (right, wrong)
            assert line["at_most"] - line["at_least"] == pytest.approx(min(10 / (shown - 4), 0.5), abs=0.01)
            self.know(fewer, 0, 10)
            self.know(more - fewer, int(fewer is right))

    def _check_derived(self, group, lines):
        """The other metrics of the flags tell nothing more, since the rounded counts give them."""
        cells = []
        for event in False, True:
            rate, size = lines[RATES[event]]["value"], self.sizes[group, event]
            cells += [np.nan] * 2 if rate is None else [rate * size, (1 - rate) * size][:: -1 if event else 1]
        for metric, value in Confusion(*cells).metrics(0.5).items():
            if np.isnan(value):
                assert [lines[metric][name] for name in ("value", "low", "standard_error", "gap")] == [None] * 4
            elif metric != "net_benefit":
                assert lines[metric]["value"] == pytest.approx(value)

    def read_change(self, group, event, before, after, change, margin):
        """A paired difference in sensitivity or specificity, and half its interval's width."""
        old, new, both = (self.count(group, event, *models) for models in ([before], [after], [before, after]))
        changed = self.counts[group, event, before, after, "changed sides"] = old + new - 2 * both
        self.counts[group, event, before, after, "newly flagged"] = new - both
        self.counts[group, event, before, after, "no longer flagged"] = old - both
        if change is None:
            return
        size = self.sizes[group, event]
        least = most = (margin * size / 1.96) ** 2 + change**2 * size
        if self.rounded:
            rates = [self.shown[model, group][RATES[event]]["value"] for model in (before, after)]
            assert change == pytest.approx(rates[1] - rates[0], abs=1e-9)
            assert margin * size == pytest.approx(max(round(margin * size / 5) * 5, 10))
            least = ((margin * size - 5) / 1.96) ** 2 if margin * size > 11 else 0
        else:
            self.know(new - old, *[round(change * size) * (1 if event else -1)] * 2)
        self.guess(changed, least * (1 - NOISE), most * (1 + NOISE))

    def read(self, tables, non_events=None):
        self.read_metrics(tables["metrics"], non_events or {})
        for event, metric in RATES.items() if "comparisons" in tables else ():
            for line in tables["comparisons"].filter(metric=metric).iter_rows(named=True):
                models, change = [(line[name], "") for name in ("against", "method")], line["difference"]
                margin = None if change is None else line["high"] - change
                self.read_change((line["attribute"], line["group"]), event, *models, change, margin)
        for line in tables["verdicts"].iter_rows(named=True) if "verdicts" in tables else ():
            group, change = _group(line["target"]), line["recall_change"]
            model = next(key for key in product([line["method"]], [line["target"], ""]) if key in self.flags)
            margin = None if change is None else line["recall_change_high"] - change
            self.read_change(group, True, ("original", ""), model, change, margin)
            if self.rounded:
                counts = line["more_caught"], line["more_than_control"], line["more_false_alarms"], line["detectable"]
                assert not any(count % 5 for count in counts if count)
                assert {line[name] for name in line if name.endswith("_p")} <= {None, 0.001, 0.01, 0.05, 1}
                assert line["events"] == self.sizes[group, True]
        for (_, target), lines in tables["selection"].group_by("method", "target") if "selection" in tables else ():
            # Folds are stratified, so if one has no event of a group, no other has two.
            if empty := lines["note"].cast(pl.String).str.contains("no events among the validation").sum():
                self.guess(self.counts[_group(target), True], *[lines.height - empty] * 2)
        return self

    def recovered(self):
        """The names of the small counts that have one possible value, and how many small counts there are."""
        width, truth = len(self.truth), np.array(self.truth)
        small = {name: count[:width] for name, count in self.counts.items() if 1 <= self.value(count) <= 10}
        rows, low, high = map(np.array, zip(*self.facts, strict=True))
        known, left, fixed = LinearConstraint(rows[:, :width], low, high), dict(small), []

        def moved(count, sign):
            """Whether it can be less than it is, or more. Every count that differs in that solution is safe."""
            beyond = LinearConstraint(sign * count, sign * count @ truth + 1)
            aim = np.zeros(width)
            found = milp(aim, constraints=[known, beyond], integrality=self.whole, bounds=Bounds(0, np.inf))
            assert found.status in (0, 2), found.message
            for name in [name for name in left if found.success and abs(left[name] @ (found.x - truth)) > 0.5]:
                del left[name]
            return found.success

        while left:
            name, count = next(iter(left.items()))
            if not (moved(count, -1) or moved(count, 1)):
                fixed.append(name)
                del left[name]
        return fixed, len(small)


def _group(target):
    return tuple(" & ".join(words) for words in zip(*(part.split("=") for part in target.split(" & ")), strict=True))
