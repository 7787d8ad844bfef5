"""Batches of stays that are alike in length, on PhysioNet 2019: the padding saved, and the cost in fit."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.inputs.passes import Passes
from equiprog.data.readers.registry import gather
from equiprog.models.base import TrainingData
from equiprog.models.callbacks import EarlyStopping, TrainingRun
from equiprog.models.lstm.settings import LSTMSettings
from equiprog.models.trained import TrainedModel, train
from equiprog.pipeline.stages.preprocess import read_cohort
from tests.helpers.environment import REAL_DATA
from tests.helpers.padding import hours_run_per_true_hour, with_packed_batches

MODEL = LSTMSettings(hidden=(32,), epochs=30, patience=5)
FOLDS = 5


def training_run(cohort: Cohort, fold: int, seed: int) -> TrainingRun[EarlyStopping]:
    validation, streams = cohort.validation(fold), (np.random.default_rng([fold, seed, use]) for use in range(2))
    data = TrainingData(cohort.inputs(fold), cohort.training(fold), validation.rows, *streams)
    return TrainingRun(MODEL, data, EarlyStopping(MODEL, validation))


def fit(cohort: Cohort, fold: int) -> tuple[float, float]:
    """The AUC and log loss of the fold's test rows."""
    run = with_packed_batches(training_run(cohort, fold, 0))
    train(run)
    test = cohort.partition(fold).test
    scores = TrainedModel.of(run).predictor.scores(cohort.inputs(fold, test))
    return roc_auc_score(cohort.outcome[test], scores), log_loss(cohort.outcome[test], scores)


def main() -> None:
    data = {"format": "physionet2019", "path": REAL_DATA / "physionet2019/training_setA.tar.gz"}
    study = Study.model_validate({"data": data, "protocol": {"folds": FOLDS}})
    cohort = read_cohort(gather(study.data), study.cohort_settings())
    firsts = [training_run(cohort, fold, 0) for fold in range(FOLDS)]
    runs = [replace(run, data=replace(run.data, random=np.random.default_rng(n))) for n, run in enumerate(firsts * 8)]
    for name, order in ("packed", Passes.packed), ("shuffled", lambda _, order, batch: order):
        with patch.object(Passes, "packed", order):
            print(f"{name}: {len(runs)} stacked networks run {hours_run_per_true_hour(runs):.2f} times their hours")
            fits = np.array([fit(cohort, fold) for fold in range(FOLDS)])
        print(f"{name}: AUC {fits[:, 0].round(4)}, log loss {fits[:, 1].round(4)}; means {fits.mean(0).round(4)}")


if __name__ == "__main__":
    main()
