"""Which service does which job."""

from equiprog.pipeline.jobs import (
    CrossfitJob,
    EvaluateJob,
    EveryGroupJob,
    ExplainJob,
    Job,
    NeighbourJob,
    PreprocessJob,
    ReportJob,
    RouteJob,
    TrainJob,
    VerdictJob,
)
from equiprog.pipeline.workspace import Workspace


def handle(job: Job, workspace: Workspace) -> None:
    # Imported on demand: a train worker should not wait for table readers and plotting.
    match job:
        case PreprocessJob():
            from equiprog.pipeline.stages.preprocess import preprocess

            preprocess(job, workspace)
        case NeighbourJob():
            from equiprog.pipeline.stages.neighbours import find_neighbours

            find_neighbours(job, workspace)
        case TrainJob():
            from equiprog.pipeline.stages.train import train_models

            train_models(job, workspace)
        case EvaluateJob():
            from equiprog.pipeline.stages.evaluate import evaluate

            evaluate(job, workspace)
        case CrossfitJob():
            from equiprog.pipeline.stages.crossfitting import evaluate_crossfit

            evaluate_crossfit(job, workspace)
        case RouteJob():
            from equiprog.pipeline.stages.evaluate import route

            route(job, workspace)
        case EveryGroupJob():
            from equiprog.pipeline.stages.evaluate import decide_own

            decide_own(job, workspace)
        case VerdictJob():
            from equiprog.pipeline.stages.verdicts import judge

            judge(job, workspace)
        case ExplainJob():
            from equiprog.pipeline.stages.explain import explain

            explain(job, workspace)
        case ReportJob():
            from equiprog.pipeline.stages.report import assemble

            assemble(job, workspace)
