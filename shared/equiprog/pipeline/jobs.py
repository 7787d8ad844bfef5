"""The messages that services exchange, and the ids of their results. They hold settings, never patient data."""

import hashlib
import json
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from equiprog import __version__
from equiprog.config.study import StoredStudy, Study
from equiprog.data.cohort.searched import SearchedColumns
from equiprog.data.groups import Group
from equiprog.data.settings import PreprocessSettings
from equiprog.evaluation.threshold_rule import DecisionRule, ThresholdRule
from equiprog.methods.base import ModelSpec, Request, StoredModels
from equiprog.methods.neighbours.result import Search
from equiprog.methods.registry import METHODS
from equiprog.models.given_score import ScoreSettings

# Raise one when its stage gives other results for the same inputs. No older result is then reused.
PREPROCESS_VERSION = 7
TRAINER_VERSION = 4
EVALUATE_VERSION = 9
EXPLAIN_VERSION = 1
# Services work together only where all of this agrees.
WORK_VERSION = f"{__version__}-{PREPROCESS_VERSION}.{TRAINER_VERSION}.{EVALUATE_VERSION}.{EXPLAIN_VERSION}"

Service = Literal["preprocess", "train", "evaluate", "explain", "coordinator"]
SERVICES: tuple[Service, ...] = get_args(Service)

Checksum = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
CohortFolder = Annotated[str, Field(pattern=r"^data/[0-9a-f]{32}/cohorts/[0-9a-f]{32}$")]


def content_id(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def data_folder(checksum: str) -> str:
    """All that derives from a data file lies below one folder, so that it can be deleted as one."""
    return f"data/{checksum[:32]}"


def source_key(checksum: str) -> str:
    return f"{data_folder(checksum)}/source"


def cohort_key(folder: str) -> str:
    return f"{folder}/cohort"


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Work(Message):
    """What gives one stored result."""

    service: ClassVar[Service]
    handler: ClassVar[tuple[str, str]]  # a module of `stages`, and its function

    @property
    def needs(self) -> set[str]:
        """The results that must be stored first."""
        return set()

    @property
    def title(self) -> str:
        """How a failure names it."""
        fields = dict(getattr(self, "request", {})) | dict(self)
        if "target" in fields:
            fields["target"] = fields["target"].name
        names = "method", "target", "fold", "units", "part"
        shown = [f"{name} {fields[name]}" for name in names if fields.get(name) not in (None, "")]
        return str(fields.get("kind", self.service)) + (f" ({', '.join(shown)})" if shown else "")


class PreprocessJob(Work):
    service = "preprocess"
    handler = "preprocess", "preprocess"
    kind: Literal["preprocess"] = "preprocess"
    checksum: Checksum
    settings: PreprocessSettings

    @classmethod
    def of(cls, content: bytes, study: Study) -> "PreprocessJob":
        return cls(checksum=hashlib.sha256(content).hexdigest(), settings=study.cohort_settings())

    @cached_property
    def folder(self) -> str:
        settings = self.settings.model_dump(mode="json")
        # Of a file's name only the ending has a say in how it is read.
        nameless = self.settings.data.with_paths(lambda path: Path("data" + "".join(path.suffixes[-2:])))
        settings["data"] = nameless.model_dump(mode="json")
        settings["outcome"].pop("label", None)  # so that new words train nothing again
        return f"{data_folder(self.checksum)}/cohorts/{content_id(PREPROCESS_VERSION, settings)}"

    @property
    def key(self) -> str:
        return cohort_key(self.folder)


class _CohortResult(Work):
    cohort: CohortFolder
    stored_as: ClassVar[tuple[str, int | str]]  # its folder, and the version of the code that makes it

    @cached_property
    def key(self) -> str:
        stage, version = self.stored_as
        return f"{self.cohort}/{stage}/{content_id(version, self.model_dump(mode='json'))}"


class NeighbourJob(_CohortResult):
    """Search a target's training rows, or everyone's, for the experiments that resample by distance."""

    service = "preprocess"
    handler = "preprocess", "find_neighbours"
    kind: Literal["neighbours"] = "neighbours"
    fold: int
    target: Group
    search: Search
    stored_as = "neighbours", TRAINER_VERSION


class Experiment(_CohortResult, ModelSpec):
    """One model to train."""

    service = "train"
    fold: int
    seed: int
    neighbours: tuple[tuple[Search, str], ...] = ()  # the key of each search that it reads
    stored_as = "models", TRAINER_VERSION

    @property
    def needs(self) -> set[str]:
        return {key for _, key in self.neighbours}

    @property
    def shape(self) -> Hashable | None:
        """Networks of one shape can be stacked. Other models have none."""
        if self.model.stack_shape is None or METHODS[self.method].reweights_epochs:
            return None
        return self.cohort, self.model.stack_shape


class TrainJob(Message):
    """A batch of experiments, cut to suit the workers. Each is stored as soon as it is trained."""

    service: ClassVar[Service] = "train"
    handler: ClassVar[tuple[str, str]] = "train", "train_models"
    kind: Literal["train"] = "train"
    experiments: tuple[Experiment, ...]
    stacked: bool = False  # a bundle: networks of one shape, for the stacked trainer


class _EvaluationJob(_CohortResult):
    service = "evaluate"
    method: str
    model: str = ""  # its label in a grid
    groups: tuple[Group, ...]
    original: str  # its evaluation, whose threshold weighs net benefit; empty in that job itself
    stored_as = "evaluations", EVALUATE_VERSION

    @property
    def needs(self) -> set[str]:
        return {self.original} - {""}


class EvaluateJob(_EvaluationJob):
    """Fit each fold for one method and target, and test it on every group."""

    handler = "evaluate", "evaluate"
    kind: Literal["evaluate"] = "evaluate"
    request: Request
    folds: tuple[StoredModels, ...]
    seed: int
    same_risks: str = ""  # an evaluation that differs only in its thresholds, so that nothing need be fitted again

    @property
    def needs(self) -> set[str]:
        return (super().needs | {self.same_risks, *(key for fold in self.folds for key in fold.keys)}) - {""}


class RouteJob(_EvaluationJob):
    """Test a method as it would be deployed: each row gets its first target's model, or else the original."""

    handler = "evaluate", "route"
    kind: Literal["route"] = "route"
    routes: tuple[tuple[Group, str], ...]

    @property
    def needs(self) -> set[str]:
        return super().needs | {key for _, key in self.routes}


class EveryGroupJob(_EvaluationJob):
    """Test a post-processing method on every group, be it a target or not."""

    handler = "evaluate", "post_process_every_group"
    kind: Literal["every-group"] = "every-group"
    rule: DecisionRule


class ScoreJob(_EvaluationJob):
    """Test a given score on every group. The first score stands in the original's place."""

    handler = "evaluate", "evaluate_score"
    kind: Literal["score"] = "score"
    score: ScoreSettings
    rule: ThresholdRule


class CompareJob(_EvaluationJob):
    """Compare given scores in pairs."""

    handler = "evaluate", "compare_scores"
    kind: Literal["compare"] = "compare"
    evaluations: tuple[str, ...]

    @property
    def needs(self) -> set[str]:
        return set(self.evaluations)


class VerdictJob(_EvaluationJob):
    """Give a method its verdict on each target, and find the disparity that chance alone would give it."""

    handler = "evaluate", "give_verdicts"
    kind: Literal["verdicts"] = "verdicts"
    targets: tuple[tuple[Group, str], ...]  # with the evaluation that serves each
    deployed: str  # the routed evaluation, or the method's only one

    @property
    def needs(self) -> set[str]:
        return super().needs | {self.deployed, *(key for _, key in self.targets)}


class SearchJob(_CohortResult):
    """Search the original's test predictions, or a given score's, for failing groups that nobody named."""

    service = "evaluate"
    handler = "search", "search"
    kind: Literal["search"] = "search"
    evaluation: str
    columns: SearchedColumns
    seed: int
    min_cell: int
    stored_as = "searches", EVALUATE_VERSION

    @property
    def needs(self) -> set[str]:
        return {self.evaluation}


class SiteJob(_CohortResult):
    """Measure a method at each site that was left out."""

    service = "evaluate"
    handler = "sites", "evaluate_sites"
    kind: Literal["sites"] = "sites"
    evaluation: str
    original: str
    stored_as = "sites", EVALUATE_VERSION

    @property
    def needs(self) -> set[str]:
        return {self.evaluation, self.original}


class ExplainJob(_CohortResult):
    """Measure which variables matter to the fits that an evaluation chose."""

    service = "explain"
    handler = "explain", "explain"
    kind: Literal["explain"] = "explain"
    method: str
    target: Group
    model: str = ""
    evaluation: str
    populations: tuple[Group, ...]
    seed: int
    stored_as = "explanations", EXPLAIN_VERSION

    @property
    def needs(self) -> set[str]:
        return {self.evaluation}


class ReportJob(_CohortResult):
    service = "coordinator"
    handler = "report", "assemble"
    kind: Literal["report"] = "report"
    study: StoredStudy
    checksum: Checksum
    targets: tuple[Group, ...]
    evaluations: tuple[str, ...]
    judgements: tuple[str, ...] = ()
    explanations: tuple[str, ...] = ()
    comparisons: tuple[str, ...] = Field((), exclude_if=lambda keys: not keys)  # of given scores
    searches: tuple[str, ...] = Field((), exclude_if=lambda keys: not keys)
    sites: tuple[str, ...] = Field((), exclude_if=lambda keys: not keys)
    stored_as = "reports", __version__

    @property
    def needs(self) -> set[str]:
        return {*self.evaluations, *self.judgements, *self.explanations, *self.comparisons, *self.searches, *self.sites}


Evaluating = EvaluateJob | RouteJob | EveryGroupJob | ScoreJob
Step = (
    PreprocessJob | NeighbourJob | Evaluating | CompareJob | VerdictJob | SearchJob | SiteJob | ExplainJob | ReportJob
)
Job = TrainJob | Step


def is_bundle(job: Job) -> bool:
    return isinstance(job, TrainJob) and job.stacked


def result_keys(job: Job) -> list[str]:
    return [experiment.key for experiment in job.experiments] if isinstance(job, TrainJob) else [job.key]
