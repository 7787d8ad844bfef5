"""Which of a fold's models a method uses for a target. No test row is read here."""

from dataclasses import dataclass, replace

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE
from equiprog.errors import NotApplicable
from equiprog.evaluation.results import Candidate, Choice
from equiprog.evaluation.selection import ValidationMetrics, choose, figures
from equiprog.methods.base import Correction, PostProcessor
from equiprog.methods.registry import METHODS
from equiprog.models.trained import Fit, load_fit
from equiprog.pipeline.jobs import EvaluateJob
from equiprog.store import Store


@dataclass(frozen=True)
class Chosen:
    fit: Fit
    choice: Choice
    candidates: list[Candidate]
    refusal: NotApplicable | None  # of a unit count that could not be trained
    counts: str  # behind the choice's note


def choose_folds(job: EvaluateJob, cohort: Cohort, store: Store) -> list[Chosen]:
    """Raises NotApplicable if a fold has no model, or if the method was refused and so corrected none."""
    if isinstance(METHODS[job.method], PostProcessor) and not cohort.may_read(job.target):
        raise NotApplicable("it would read an attribute in `group_blind`")
    chosen = [_choose(job, fold, cohort, store) for fold in range(len(job.folds))]
    refusal = next((own.refusal for own in chosen if own.refusal), None)
    if refusal and all(candidate.units == 1 for own in chosen for candidate in own.candidates):
        raise refusal
    return chosen


def _choose(job: EvaluateJob, fold: int, cohort: Cohort, store: Store) -> Chosen:
    offered, method = job.folds[fold], METHODS[job.method]
    fits, candidates, refusals = [], [], {}
    for units, key in offered.models.items():
        try:
            fit = load_fit(store, key)
        except NotApplicable as refused:
            refusals[units] = NotApplicable(refused.reason, _in_fold(fold, refused.counts))
            continue
        epoch, history = fit.manifest.epoch, dict(enumerate(fit.manifest.history, 1))
        if units == 1 and job.target != EVERYONE:
            fit, history = _on_target(fit, job, fold, cohort)
        fits.append(fit)
        candidates.append(Candidate(fold=fold, units=units, epoch=epoch, history=history))
    refusal = next(iter(refusals.values()), None)
    if refusal and not fits:
        raise refusal
    best = choose([candidate.figures for candidate in candidates]) if len(candidates) > 1 else 0
    fit, units, note, counts = fits[best], candidates[best].units, offered.note, ""
    if refusal:
        which = "" if max(own.units for own in candidates) == 1 else f"at {', '.join(map(str, refusals))} units "
        note, counts = which + refusal.reason, refusal.counts
    elif isinstance(method, Correction) and (short := method.shortfall(fit.manifest.events, fit.manifest.non_events)):
        note, counts = short[0], _in_fold(fold, short[1])
    choice = Choice(
        fold=fold,
        units=units,
        epoch=fit.manifest.epoch,
        threshold=fit.decision.threshold,
        note=note,
        fit=offered.models[units],
    )
    return Chosen(fit, choice, candidates, refusal, counts)


def _on_target(original: Fit, job: EvaluateJob, fold: int, cohort: Cohort) -> tuple[Fit, dict[int, ValidationMetrics]]:
    """One unit is the original model at its own epoch, which has yet to be judged on this target."""
    method, members = METHODS[job.method], cohort.members(job.target)
    own = cohort.validation(fold).of(members)
    scores, decision = original.scores(cohort.inputs(fold, own.rows)), original.decision
    if isinstance(method, PostProcessor) and not own.lacking(members):
        decision = method.decide(own, scores, decision, job.threshold)
    judged = figures(own, scores, decision, members[own.rows])
    return replace(original, decision=decision), {original.manifest.epoch: judged}


def _in_fold(fold: int, counts: str) -> str:
    return counts and f"Fold {fold}: {counts}"
