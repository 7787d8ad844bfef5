"""From a results folder to a model folder: which targets, how many units, and the figures of that choice."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

from equiprog.data.cohort.targets import resolve_targets, routing
from equiprog.data.groups import ROUTED, Group
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import InputError, NotApplicable, suggestion
from equiprog.exported.card import write_card
from equiprog.exported.folder import check_writable, save_model
from equiprog.exported.model import Model
from equiprog.exported.retraining import FinalTraining
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.pipeline.jobs import ReportJob, RouteJob, cohort_key
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.evaluate import routed
from equiprog.pipeline.stages.report import gather
from equiprog.pipeline.workspace import Workspace
from equiprog.report.files import JOB, PRIVATE
from equiprog.results import StudyResults
from equiprog.store.directory import DirectoryStore


def export(
    results: str | PathLike[str],
    out: str | PathLike[str],
    method: str,
    targets: Sequence[str] = (),
    model: str | None = None,
) -> Model:
    """Train one of a study's methods once more, write it as a model folder, and return the model.

    Args:
        results: the study's results folder, with its `private/`.
        out: the model folder. An earlier model there is replaced.
        method: one that the study ran.
        targets: those to correct for. By default, the ones that the method helps.
        model: the label of one of a grid's models. By default, the first.

    >>> import equiprog
    >>> from equiprog.demo import simulate_cohort
    >>> study = {"outcome": "died", "groups": ["sex"], "targets": ["sex=female"], "model": "logistic"}
    >>> _ = equiprog.run_study(study | {"methods": ["dp"], "units": [3]}, "results", data=simulate_cohort(600))
    >>> model = equiprog.export("results", "model", method="dp", targets=["sex=female"])
    >>> [route.name for route in model.manifest.routes]
    ['dp for sex=female at 3 units', 'original']
    """
    job = _finished_job(Path(results))
    check_writable(Path(out))
    label = next(iter(job.study.models)) if model is None else model
    for kind, name, known in ("method", method, job.study.methods), ("model", label, job.study.models):
        if name not in known:
            raise InputError(f"The study ran no {kind} {name!r}. {suggestion(name, known)}")
    # The rows are patient data, so they stay in the private folder even for this while.
    with ResultsFolder(Path(results)) as folder, TemporaryDirectory(dir=folder.store) as scratch:
        workspace = Workspace(DirectoryStore(folder.store))
        found, _ = gather(job, workspace)
        chosen = _targets(found, method, label, [targets] if isinstance(targets, str) else targets)
        training = FinalTraining(job, label, found.cohort, chosen, Path(scratch))
        try:
            fits = training.fits(method, _median_units(found, method, label, chosen))
        except NotApplicable as refusal:
            raise InputError(f"{method!r} gives no model, because {refusal.reason}. Choose another.") from None
        # A median of one unit is the original, whatever some folds chose.
        corrected = [target for group, target in routing(found.cohort, chosen) if not fits[group].kept_original]
        if corrected:
            found = _with_combination(found, job, workspace, method, label, chosen, corrected)
    exported, shown = training.model(method, fits), DisclosedResults(found, shareable=True)
    tested = (method, ROUTED) if corrected else (ORIGINAL if METHODS[method].targeted else method, "")
    if mixture := exported.manifest.mixture:
        corrected = list(dict.fromkeys(group for group, _ in (*mixture.experts, *mixture.lowered)))
    card = write_card(exported.manifest, shown, shown.results[label, *tested], corrected, job.checksum)
    save_model(exported, card, Path(out))
    return exported


def _median_units(found: StudyResults, method: str, label: str, targets: Sequence[Group]) -> dict[Group, int]:
    """Raises NotApplicable where the study could not test what is asked for."""
    tested = {result.target: result for result in found.evaluations if (result.model, result.method) == (label, method)}
    for name in "", *(target.name for target in targets):
        if name in tested and tested[name].not_applicable:
            raise NotApplicable(tested[name].not_applicable)
    return {target: median_low(choice.units for choice in tested[target.name].choices) for target in targets}


def _finished_job(results: Path) -> ReportJob:
    try:
        ResultsFolder(results).check_format()
        job = ReportJob.model_validate_json((results / JOB).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{results} is not a results folder with its {PRIVATE}/. Run or fetch the study.") from None
    if not all(map(DirectoryStore(ResultsFolder(results).store).has, [cohort_key(job.cohort), *job.needs])):
        raise InputError(f"{results / PRIVATE} no longer holds the study's store. Run or fetch the study again.")
    return job


def _targets(found: StudyResults, method: str, label: str, written: Sequence[str]) -> list[Group]:
    """Those that get a model of their own, in the study's order."""
    if not METHODS[method].targeted:
        if written:
            raise InputError(f"{method!r} is one model for everyone, as the study tested it. Leave `--target` out.")
        return []
    names = {frozenset(target.conditions): target.name for target in found.targets}
    asked = {frozenset(target.conditions): target.name for target in resolve_targets(found.cohort, written)}
    for name in (name for conditions, name in asked.items() if conditions not in names):
        hint = suggestion(name, names.values()) if names else "It has none."
        raise InputError(f"{name!r} is not a target of the study, so it was never tested. {hint}")
    judged = (verdicts for verdicts in found.judgements if (verdicts.model, verdicts.method) == (label, method))
    helped = {group for verdicts in judged for group in verdicts.helped}
    wanted = [
        group for group in found.targets if (frozenset(group.conditions) in asked if written else group in helped)
    ]
    served = [target for _, target in routing(found.cohort, wanted)]
    if written and len(served) < len(wanted):
        raise InputError("One model serves everyone where `group_blind` forbids routing. Name one such target.")
    return served


def _with_combination(
    found: StudyResults,
    job: ReportJob,
    workspace: Workspace,
    method: str,
    label: str,
    targets: Sequence[Group],
    corrected: Sequence[Group],
) -> StudyResults:
    """With the routing of these targets alone in place of the study's. Those not `corrected` get the original."""
    named, evaluations = (
        [(result.model, result.method, result.target) for result in found.evaluations],
        [*found.evaluations],
    )
    keys = dict(zip(named, job.evaluations, strict=True))
    original, by_target = keys[label, ORIGINAL, ""], {target: keys[label, method, target.name] for target in corrected}
    combination = RouteJob(
        cohort=job.cohort,
        method=method,
        model=label,
        groups=tuple(metrics.group for metrics in evaluations[0].metrics),
        original=original,
        routes=tuple((group, by_target.get(target, original)) for group, target in routing(found.cohort, targets)),
    )
    evaluations[named.index((label, method, ROUTED))], _ = routed(combination, workspace)
    return replace(found, evaluations=evaluations)
