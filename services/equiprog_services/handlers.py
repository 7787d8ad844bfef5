"""Which service does which job."""

from equiprog.jobs import (
    CrossfitJob,
    EvaluateJob,
    ExplainJob,
    Job,
    JudgeJob,
    NeighbourJob,
    OwnDecisionJob,
    PreprocessJob,
    ReportJob,
    RouteJob,
    TrainJob,
)
from equiprog_services.workspace import Workspace


def handle(job: Job, workspace: Workspace) -> None:
    # Imported on demand: a train worker should not wait for table readers and plotting.
    match job:
        case PreprocessJob():
            from equiprog_services.preprocess import preprocess

            preprocess(job, workspace)
        case NeighbourJob():
            from equiprog_services.preprocess.neighbours import find_neighbours

            find_neighbours(job, workspace)
        case TrainJob():
            from equiprog_services.train import train

            train(job, workspace)
        case EvaluateJob():
            from equiprog_services.evaluate import evaluate

            evaluate(job, workspace)
        case CrossfitJob():
            from equiprog_services.evaluate.crossfitting import evaluate_crossfit

            evaluate_crossfit(job, workspace)
        case RouteJob():
            from equiprog_services.evaluate import route

            route(job, workspace)
        case OwnDecisionJob():
            from equiprog_services.evaluate import decide_own

            decide_own(job, workspace)
        case JudgeJob():
            from equiprog_services.evaluate.judging import judge

            judge(job, workspace)
        case ExplainJob():
            from equiprog_services.explain import explain

            explain(job, workspace)
        case ReportJob():
            from equiprog_services.coordinator.assembly import assemble

            assemble(job, workspace)
