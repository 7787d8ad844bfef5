"""From a results folder to a model folder: which method and targets, and the figures of that choice."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from equiprog.data.cohort.targets import resolve_targets, routing
from equiprog.data.groups import EVERYONE, ROUTED, Group
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import InputError, NotApplicable, suggestion
from equiprog.evaluation.results import Predictions, score_groups
from equiprog.exported.baseline import describe_baseline
from equiprog.exported.card import card_figures, write_card
from equiprog.exported.folder import check_writable, save_model
from equiprog.exported.model import Model
from equiprog.exported.own_estimator import refuse_patient_rows
from equiprog.exported.retraining import FinalTraining
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.models.given_score import as_baseline
from equiprog.pipeline.deployment import Deployment
from equiprog.pipeline.own_estimators import open_for_export
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import load_results
from equiprog.pipeline.workspace import Workspace
from equiprog.results import StudyResults
from equiprog.store.directory import DirectoryStore


def export(
    results: str | PathLike[str],
    out: str | PathLike[str],
    method: str | None = None,
    targets: Sequence[str] = (),
    model: str | None = None,
    *,
    trusted: Collection[str] = (),
    allow_patient_rows: bool = False,
) -> Model:
    """Train one of a study's methods once more, write it as a model folder, and return the model.

    Args:
        results: the study's results folder, with its `private/`.
        out: the model folder. An earlier model there is replaced.
        method: one that the study ran. By default, the one that it recommends, which may be the original.
        targets: those to correct for. By default, the recommended ones, or the ones that a named method helps.
        model: the label of one of a grid's models. By default, the first.
        trusted: the types to trust, where the study's model was an estimator object of another Python session.
        allow_patient_rows: export an estimator even if it keeps training rows, as nearest neighbours do.

    >>> import equiprog
    >>> from equiprog.demo import simulate_cohort
    >>> study = {"outcome": "died", "groups": ["sex"], "targets": ["sex=female"], "model": "logistic"}
    >>> _ = equiprog.run_study(study | {"methods": ["dp"], "units": [3]}, "results", data=simulate_cohort(600))
    >>> model = equiprog.export("results", "model", method="dp", targets=["sex=female"])
    >>> [route.name for route in model.manifest.routes]
    ['dp for sex=female at 3 units', 'original']
    """
    job, written = ResultsFolder(Path(results)).finished_job(), [targets] if isinstance(targets, str) else targets
    check_writable(Path(out))
    first = next(iter(job.study.models))
    label = first if model is None else model
    for kind, name, known in ("method", method, job.study.methods), ("model", label, job.study.models):
        if name is not None and name not in known:
            raise InputError(f"The study ran no {kind} {name!r}. {suggestion(name, known)}")
    if method is None and (written or label != first):
        raise InputError("The recommendation has its own targets, and is for a grid's first model. Add `--method`.")
    with ResultsFolder(Path(results)).reading() as folder:
        workspace = Workspace(DirectoryStore(folder.store))
        found, recommended = load_results(job, workspace), method is None
        if not DisclosedResults(found, shareable=True).composition.cells[EVERYONE].rarer:
            raise InputError(
                f"The study has at most {job.study.min_cell} events or non-events (`min_cell`), and a model's "
                "risks would tell how many. Use more data, or run the study with a lower `min_cell`."
            )
        if job.study.score and (found.evaluations[0].method != ORIGINAL or found.cohort.manifest.flag_columns):
            raise InputError("Only a study of one score, of risks or points, gives a model. Run one with that `score`.")
        open_for_export(job.study.models[label], workspace.store, job.cohort, trusted)
        deployment = Deployment(found, job, workspace, label)
        if method is None:
            _require_recommendation(found)
        advice = deployment.recommended()
        method = method or advice[0]
        as_advised = method == advice[0] and label == first and not written
        chosen = advice[1] if as_advised else _targets(found, method, label, written)
        try:
            routes = deployment.routes(method, chosen)
            exported = FinalTraining(job, label, found.cohort, workspace.store).model(method, routes)
        except NotApplicable as refusal:
            raise InputError(f"{method!r} gives no model, because {refusal.reason}. Choose another.") from None
    if not allow_patient_rows:
        refuse_patient_rows(exported.manifest.patient_rows)
    corrected = any(route.name != ORIGINAL for route in routes)
    tested = (label, method if corrected else ORIGINAL, ROUTED if corrected and METHODS[method].targeted else "")
    predictions = Predictions.routed(found.cohort, [(route.group, route.tested) for route in routes])
    shown = DisclosedResults(_as_deployed(found, tested, predictions), shareable=True)
    figures = card_figures(exported.manifest, shown, shown.results[tested], routes)
    baseline = describe_baseline(found.cohort, predictions, list(figures), job.study)
    baseline = baseline.on_card(figures, found.cohort, retrained=corrected or not job.study.score)
    exported = replace(exported, manifest=exported.manifest.model_copy(update={"baseline": baseline}))
    card = write_card(exported.manifest, shown, shown.results[tested], routes, job.checksum, recommended)
    save_model(exported, card, Path(out))
    return exported


def _require_recommendation(found: StudyResults) -> None:
    """0.1.0 advised by other rules, and stored too little for today's."""
    if any(judgement.cohort and "log_loss" not in judgement.cohort.differences for judgement in found.judgements):
        raise InputError("An earlier release judged this study, by other rules. Name a `--method`, or run it again.")


def _targets(found: StudyResults, method: str, label: str, written: Sequence[str]) -> list[Group]:
    """Those that get a model of their own, in the study's order."""
    if not METHODS[method].targeted:
        if written:
            raise InputError(f"{method!r} is one model for everyone, as the study tested it. Leave `--target` out.")
        return []
    names = {target.identity: target.name for target in found.targets}
    asked = {target.identity: target.name for target in resolve_targets(found.cohort, written)}
    for conditions, name in asked.items():
        if conditions not in names:
            hint = suggestion(name, names.values()) if names else "It has none."
            raise InputError(f"{name!r} is not a target of the study, so it was never tested. {hint}")
    judged = (verdicts for verdicts in found.judgements if (verdicts.model, verdicts.method) == (label, method))
    helped = {target.group for verdicts in judged for target in verdicts.targets if target.gains}
    wanted = [group for group in found.targets if (group.identity in asked if written else group in helped)]
    served = [target for _, target in routing(found.cohort, wanted)]
    if written and len(served) < len(wanted):
        raise InputError("One model serves everyone where `group_blind` forbids routing. Name one such target.")
    return served


def _as_deployed(found: StudyResults, tested: tuple[str, str, str], predictions: Predictions) -> StudyResults:
    """With the `tested` evaluation scored on these predictions."""
    evaluations = [*found.evaluations]
    place = [(result.model, result.method, result.target) for result in evaluations].index(tested)
    original = next(result for result in evaluations if (result.model, result.method) == (tested[0], ORIGINAL))
    groups = [cell.group for cell in original.metrics]
    probability = as_baseline(found.cohort, original, found.baselines[0])[1]
    metrics = score_groups(found.cohort, predictions, groups, probability)
    evaluations[place] = evaluations[place].model_copy(update={"metrics": metrics})
    return replace(found, evaluations=evaluations, stays={})
