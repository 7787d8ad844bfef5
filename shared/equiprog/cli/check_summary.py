"""What `equiprog check` prints, by section. Its counts are as the report's, since such output is often passed on."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort, Dropped, LeftOut
from equiprog.data.cohort.leaks import Suspect
from equiprog.data.groups import Group
from equiprog.data.readers.registry import gather
from equiprog.disclosure.composition import Composition
from equiprog.disclosure.rounding import Rounding
from equiprog.drafting.exclusions import suggests_hindsight
from equiprog.methods.registry import METHODS
from equiprog.pipeline.costs import costs
from equiprog.pipeline.jobs import PreprocessJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.progress import estimate
from equiprog.pipeline.schedule import Schedule
from equiprog.pipeline.stages.preprocess import read_with_doubts


def summarise(study: Study, workers: int) -> dict[str, Iterable[str]]:
    started = time.perf_counter()
    content, settings = gather(study.data), study.cohort_settings()
    cohort, suspects = read_with_doubts(content, settings)
    reading_seconds = time.perf_counter() - started
    plan = plan_study(study, PreprocessJob.of(content, study), cohort)
    schedule = Schedule(costs(plan, cohort), ())
    splits = "folds" if cohort.manifest.cross_validated else "times"
    training = [
        f"Methods: {', '.join(study.methods)}",
        f"Targets: {', '.join(repr(target.name) for target in plan.report.targets) or 'none'}",
        f"Protocol: {study.protocol.kind}, {cohort.manifest.folds} {splits}",
        estimate(schedule, workers, reading_seconds),
    ]
    rounding = Rounding.of(cohort, study.min_cell)
    return {
        "Cohort": _cohort(cohort, study, rounding),
        "Groups": _groups(cohort, rounding, plan.report.targets),
        "Columns": _columns(cohort),
        "Doubts": list(_doubts(cohort, suspects, study, bool(plan.report.targets))) or ["None."],
        "Training": training,
    }


def _cohort(cohort: Cohort, study: Study, rounding: Rounding) -> Iterator[str]:
    manifest = cohort.manifest
    yield f"The event: {manifest.event_definition}"
    yield f"Patients are told apart by {study.patient!r}" if study.patient else "Each row is a different patient"
    dropped = [(f"`drop_rows` on {lost.column!r}", lost) for lost in manifest.dropped]
    reasons: list[tuple[str, Dropped | LeftOut]] = [*dropped, *((lost.reason, lost) for lost in manifest.left_out)]
    for reason, lost in reasons:
        rows = rounding.count(lost.rows, lost.patients)
        yield f"Left out ({reason}): " + (f"under {study.min_cell} patients" if rows is None else f"{rows:,} rows")


def _groups(cohort: Cohort, rounding: Rounding, targets: Sequence[Group]) -> Iterator[str]:
    for group, cell in Composition(cohort, cohort.audited_groups(targets), rounding, shareable=True).cells.items():
        counts = "withheld under `min_cell`" if cell.n is None else f"{cell.n:,} rows, {cell.events:,} events"
        yield f"{group.name or 'Everyone'}: {counts}"
    if rounding.min_cell:
        yield "Counts are rounded to 5. With `min_cell: 0` they are exact."


def _columns(cohort: Cohort) -> Iterator[str]:
    manifest = cohort.manifest
    uses = defaultdict(list, Numbers=list(manifest.number_names))
    uses["Categories"] = [f"{column} ({len(levels):,})" for column, levels in manifest.levels.items()]
    uses["Series"] = [channel.name for channel in manifest.channels]
    for column, why in manifest.unused.items():
        uses[f"Not read ({why})"].append(column)
    yield from (f"{use}: {', '.join(columns)}" for use, columns in uses.items() if columns)


def _doubts(cohort: Cohort, suspects: Sequence[Suspect], study: Study, has_targets: bool) -> Iterator[str]:
    for suspect in suspects:
        yield f"{suspect.column!r} follows the outcome closely, {suspect.how}. Is it known at prediction time?"
    features = (*cohort.manifest.number_names, *cohort.manifest.levels)
    if named := [column for column in features if suggests_hindsight(column) and column not in study.allow]:
        yield f"By name, these may be known only with hindsight: {', '.join(map(repr, named))}."
    if study.outcome.competing and not cohort.manifest.competing_events:
        yield (
            "No row has a competing event before the horizon. If the data does not record them, "
            "they count as loss to follow-up, which overstates risk."
        )
    if not has_targets and (idle := [method for method in study.methods if METHODS[method].targeted]):
        yield f"No group is a target, so these methods will not run: {', '.join(idle)}. Name some in `targets`."
