"""What `monitor` compares with: an audited score or an exported model, and how it did then."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import median_low
from typing import Any, Self

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.pooling import OTHER
from equiprog.data.cohort.scores import require_scores, score_values
from equiprog.data.groups import Group
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import CohortSettings, ScoreColumn
from equiprog.disclosure.rounding import Rounding
from equiprog.errors import InputError
from equiprog.evaluation.results import GivenScore, Predictions
from equiprog.exported.baseline import Baseline, GroupBaseline, describe_baseline
from equiprog.exported.folder import MANIFEST, load_model
from equiprog.exported.model import Model
from equiprog.exported.new_rows import UNSEEN, Layout, NewRows
from equiprog.exported.rare_levels import common_layout
from equiprog.exported.summaries import InputSummaries, summarise
from equiprog.monitoring.later_data import LaterData
from equiprog.monitoring.options import MonitorOptions
from equiprog.pipeline.deployment import with_all_rows_training
from equiprog.pipeline.results_folder import RECORD, ResultsFolder
from equiprog.pipeline.workspace import Workspace
from equiprog.store.directory import DirectoryStore


@dataclass(frozen=True)
class Reference:
    settings: CohortSettings
    baseline: Baseline
    layout: Layout  # of the inputs
    summaries: InputSummaries
    scorer: Model | ScoreColumn

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Self:
        if (folder / MANIFEST).is_file():
            return cls.of_model(load_model(folder, trusted), str(folder))
        if not (folder / RECORD).is_file():
            raise InputError(f"{folder} is neither an audit's results folder nor a model folder. Check the path.")
        return cls._of_audit(folder)

    @classmethod
    def of_model(cls, model: Model, title: str) -> Self:
        manifest = model.manifest
        if manifest.baseline is None or manifest.summaries is None:
            raise InputError(
                f"{title} comes from equiprog {manifest.equiprog}, which kept no baseline in a model folder. Export it "
                "again from its study, or audit its predictions and give that results folder."
            )
        return cls(manifest.settings, manifest.baseline, manifest.layout, manifest.summaries, model)

    @classmethod
    def _of_audit(cls, folder: Path) -> Self:
        """Of the first score, if there are several. A study that repairs a score has audited it too."""
        job = ResultsFolder(folder).finished_job()
        if not job.study.score:
            raise InputError(f"{folder} holds a study that trained a model. Export that, and give the model folder.")
        with ResultsFolder(folder).reading() as results:
            workspace = Workspace(DirectoryStore(results.store))
            cohort, (evaluation, tested) = workspace.cohort(job.cohort), workspace.evaluation(job.evaluations[0])
        assert evaluation.given
        return cls.of_score(job.study, cohort, tested, evaluation.given, [cell.group for cell in evaluation.metrics])

    @classmethod
    def of_score(
        cls, study: Study, cohort: Cohort, tested: Predictions, given: GivenScore, groups: Sequence[Group]
    ) -> Self:
        """Where the audit chose a threshold in each fold, the middle one is taken for the one in use."""
        score = study.score[0].model_copy(update={"threshold": median_low(given.thresholds)})
        tested = replace(tested, flagged=_flagged(score, tested.score))
        baseline = describe_baseline(cohort, tested, groups, study, score.points)
        # This one is never written, so it may know the rare values.
        values = [*baseline.outcome_values, *cohort.manifest.rare_outcome_values]
        baseline = baseline.model_copy(update={"outcome_values": values})
        if not baseline.groups:
            raise InputError("The baseline has too few patients to compare others with. Audit more.")
        whole = with_all_rows_training(replace(cohort, series=None), study.min_cell)
        layout = common_layout(whole, {}).model_copy(update={"channels": ()})
        summaries = summarise(whole, Rounding.of(cohort, study.min_cell))
        return cls(study.cohort_settings(), baseline, layout, summaries, score)

    @property
    def fingerprint(self) -> str:
        """Of figures that an upgrade will not change, so that a cron job goes on."""
        everyone = self.baseline.groups[0]
        figures = [part.group.name for part in self.baseline.groups], everyone.flag_rate, self.baseline.mean_score
        return hashlib.sha256(json.dumps([*figures, self.baseline.slope]).encode()).hexdigest()

    @property
    def points(self) -> bool:
        return isinstance(self.scorer, ScoreColumn) and self.scorer.points

    @property
    def score_column(self) -> str | None:
        return self.scorer.column if isinstance(self.scorer, ScoreColumn) else None

    def read(self, data: Any, files: Mapping[str, str | PathLike[str]], asked: MonitorOptions) -> LaterData:
        needed = {asked.date: "`--date` names"}
        if self.score_column:
            needed[self.score_column] = "held the baseline's scores"
        if self.settings.alerts.at:
            needed[self.settings.alerts.at] = "held the baseline's times"
        return LaterData.read(data, files, asked, self.settings, self.layout, self.baseline, needed)

    def layout_for(self, columns: list[str]) -> Layout:
        """The inputs among these columns, and the baseline's groups."""
        labels: dict[str, dict[str, None]] = {}
        for part in self.baseline.groups:
            if not part.group.rule:
                for name, label in part.group.conditions:
                    labels.setdefault(name, {})[label] = None
        groups = {name: by for name, by in self.settings.groups.items() if name in labels and by.column in columns}
        return Layout(
            numbers=[name for name in self.layout.numbers if name in columns],
            levels={name: levels for name, levels in self.layout.levels.items() if name in columns},
            attributes={name: (grouping, list(labels[name])) for name, grouping in groups.items()},
            channels=self.layout.channels,
            doubtful_codes=self.layout.doubtful_codes,
        )

    def groups_in(self, new: NewRows) -> list[tuple[GroupBaseline, Mask]]:
        """Those whose columns the new rows have, with their members."""
        codes = new.groups.codes.copy()
        for place, labels in enumerate(new.groups.labels.values()):
            if OTHER in labels:
                codes[place, codes[place] == UNSEEN] = list(labels).index(OTHER)
        membership, features = replace(new.groups, codes=codes), {*new.layout.numbers, *new.layout.levels}
        return [
            (part, membership.members(part.group))
            for part in self.baseline.groups
            if set(part.group.attributes) <= set(new.layout.attributes) and set(part.group.features) <= features
        ]

    def scored(self, reading: Reading, new: NewRows) -> tuple[Floats, Mask]:
        """Each of the `new` rows' score, higher being riskier and NaN for none, and its flag."""
        if isinstance(self.scorer, ScoreColumn):
            scores = score_values(new.rows, self.scorer)
            require_scores(new.rows, np.nan_to_num(scores), self.scorer)
            return self.scorer.rising(scores), _flagged(self.scorer, scores)
        # A column that has changed its unit is what the charts are there to find.
        table = self.scorer.predict_rows(reading, allow_outside=True).table
        return table["risk"].to_numpy().astype(np.float64), table["flagged"].to_numpy()


def _flagged(score: ScoreColumn, scores: Floats) -> Mask:
    assert score.threshold is not None
    return score.reaches(scores, score.threshold)
