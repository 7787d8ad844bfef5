"""Training one model outside a study."""

from equiprog.models.callbacks import PaperRule, TrainingRun
from equiprog.models.trained import TrainedModel, train


def fit(model, data, validation, target, rule):
    run = TrainingRun(model, data, PaperRule(model, validation, target, rule))
    train(run)
    return TrainedModel.of(run)
