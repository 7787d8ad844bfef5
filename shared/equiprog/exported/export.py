"""From a results folder to a model folder: which targets, how many units, and the figures of that choice."""

from collections.abc import Sequence
from dataclasses import replace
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


def export(results: Path, method: str, out: Path, targets: Sequence[str] = (), label: str | None = None) -> Model:
    """`label` picks a grid's model; the first is the default."""
    job = _finished_job(results)
    check_writable(out)
    label = next(iter(job.study.models)) if label is None else label
    for kind, name, known in ("method", method, job.study.methods), ("model", label, job.study.models):
        if name not in known:
            raise InputError(f"The study ran no {kind} {name!r}. {suggestion(name, known)}")
    # The rows are patient data, so they stay in the private folder even for this while.
    with ResultsFolder(results) as folder, TemporaryDirectory(dir=folder.store) as scratch:
        workspace = Workspace(DirectoryStore(folder.store))
        outcomes, _ = gather(job, workspace)
        own = {one.target: one for one in outcomes.evaluations if (one.model, one.method) == (label, method)}
        chosen = _targets(outcomes, method, label, targets)
        try:
            for tested in (one for one in own.values() if one.target in ("", *(group.name for group in chosen))):
                if tested.not_applicable:
                    raise NotApplicable(tested.not_applicable)
            units = {target: median_low(fold.units for fold in own[target.name].choices) for target in chosen}
            model = FinalTraining(job, label, outcomes.cohort, chosen, Path(scratch)).model(method, units)
        except NotApplicable as refusal:
            raise InputError(f"{method!r} gives no model, because {refusal.reason}. Choose another.") from None
        # A median of one unit is the original, whatever some folds chose. The last route may be no target's.
        routes = zip(routing(outcomes.cohort, chosen), model.manifest.routes, strict=False)
        corrected = [target for (_, target), route in routes if route.name != ORIGINAL]
        shown = method, ROUTED if corrected else ""
        if corrected:
            outcomes = _with_combination(outcomes, job, workspace, method, label, chosen, corrected)
        elif METHODS[method].targeted:
            shown = ORIGINAL, ""
    findings = DisclosedResults(outcomes, shareable=True)
    if mixture := model.manifest.mixture:
        corrected = [group for group, _ in (*mixture.experts, *mixture.lowered)]
    card = write_card(
        model.manifest, findings, findings.results[label, *shown], [*dict.fromkeys(corrected)], job.checksum
    )
    save_model(model, card, out)
    return model


def _finished_job(results: Path) -> ReportJob:
    try:
        ResultsFolder(results).check_format()
        job = ReportJob.model_validate_json((results / JOB).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{results} is not a results folder with its {PRIVATE}/. Run or fetch the study.") from None
    if not all(map(DirectoryStore(ResultsFolder(results).store).has, [cohort_key(job.cohort), *job.needs])):
        raise InputError(f"{results / PRIVATE} no longer holds the study's store. Run or fetch the study again.")
    return job


def _targets(outcomes: StudyResults, method: str, label: str, written: Sequence[str]) -> list[Group]:
    """Those that get a model of their own, in the study's order."""
    if not METHODS[method].targeted:
        if written:
            raise InputError(f"{method!r} is one model for everyone, as the study tested it. Leave `--target` out.")
        return []
    names = {frozenset(target.conditions): target.name for target in outcomes.targets}
    asked = {frozenset(target.conditions): target.name for target in resolve_targets(outcomes.cohort, written)}
    for name in (name for conditions, name in asked.items() if conditions not in names):
        hint = suggestion(name, names.values()) if names else "It has none."
        raise InputError(f"{name!r} is not a target of the study, so it was never tested. {hint}")
    helped = {
        group for own in outcomes.judgements if (own.model, own.method) == (label, method) for group in own.helped
    }
    wanted = [own for own in outcomes.targets if (frozenset(own.conditions) in asked if written else own in helped)]
    served = [target for _, target in routing(outcomes.cohort, wanted)]
    if written and len(served) < len(wanted):
        raise InputError("One model serves everyone where `group_blind` forbids routing. Name one such target.")
    return served


def _with_combination(
    outcomes: StudyResults,
    job: ReportJob,
    workspace: Workspace,
    method: str,
    label: str,
    targets: Sequence[Group],
    corrected: Sequence[Group],
) -> StudyResults:
    """With the routing of these targets alone in place of the study's. Those not `corrected` get the original."""
    named = [(own.model, own.method, own.target) for own in outcomes.evaluations]
    keys, evaluations = dict(zip(named, job.evaluations, strict=True)), list(outcomes.evaluations)
    original, own_keys = keys[label, ORIGINAL, ""], {own: keys[label, method, own.name] for own in corrected}
    combination = RouteJob(
        cohort=job.cohort,
        method=method,
        model=label,
        groups=tuple(own.group for own in evaluations[0].metrics),
        original=original,
        routes=tuple((group, own_keys.get(own, original)) for group, own in routing(outcomes.cohort, targets)),
    )
    evaluations[named.index((label, method, ROUTED))], _ = routed(combination, workspace)
    return replace(outcomes, evaluations=evaluations)
