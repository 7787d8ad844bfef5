"""How long each job should take on one core: for the estimate, the progress bar, the backlog and fair turns."""

from equiprog.data.cohort.cohort import Cohort
from equiprog.pipeline import jobs
from equiprog.pipeline.plan import Plan
from equiprog.pipeline.schedule import Cost

# CPU seconds on a recent server. `benchmarks/estimates.py` checks their sum on whole studies.
PER_MODEL = 0.006
PER_GROUP, PER_GROUP_ROW = 0.004, 3e-7
PER_PREDICTION, PER_MIXED_PREDICTION = 2e-7, 1e-5
PER_EXPLAINED_FOLD = 0.05
PER_PAIR_OF_ROWS = 3e-11
PER_SEARCH, PER_SEARCHED_ROW, PER_SEARCHED_PAIR = 0.2, 1.2e-6, 2e-9
PER_REPORT, PER_REPORTED_ROW = 2.0, 7e-7


def costs(plan: Plan, cohort: Cohort) -> list[Cost]:
    """Of every result in the plan, in its order."""
    models = [Cost(work, PER_MODEL + samples * plan.seconds_per_sample) for work, samples in plan.experiments.items()]
    return [*models, *(Cost(step, _seconds(step, cohort)) for step in plan.steps)]


def _seconds(step: jobs.Step, cohort: Cohort) -> float:
    rows = len(cohort.outcome)
    if isinstance(step, jobs.ReportJob):
        return PER_REPORT + PER_REPORTED_ROW * rows * len(step.evaluations)
    if isinstance(step, jobs.ExplainJob):
        return PER_EXPLAINED_FOLD * cohort.manifest.folds
    if isinstance(step, jobs.NeighbourJob):
        return PER_PAIR_OF_ROWS * rows**2
    if isinstance(step, jobs.SearchJob):
        columns = sum(map(len, step.columns))
        return PER_SEARCH + rows * (PER_SEARCHED_ROW + PER_SEARCHED_PAIR * columns * min(columns, 64))
    if isinstance(step, jobs.SiteJob):
        return PER_GROUP * len(cohort.manifest.sites) + PER_GROUP_ROW * rows
    # Each attribute's groups hold every row once, and so does the whole cohort.
    scoring = PER_GROUP * len(getattr(step, "groups", ())) + PER_GROUP_ROW * rows * (
        1 + len(cohort.manifest.attributes)
    )
    mixes_models = isinstance(step, jobs.EvaluateJob) and bool(step.request.targets) and not step.same_risks
    return scoring + (PER_MIXED_PREDICTION if mixes_models else PER_PREDICTION) * rows
