"""The sampler and the classifier. Both are nearly all scikit-learn's own work: picking rows, and fitting."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

import equiprog
from measuring import Cost, apart, cost, fastest
from rows import LEVEL, Row, Setting
from shapes import LONG, SMALL, WIDE, Shape

UNITS = (1, 2, 4)
TARGET = {"code_0": 2}


def frame_of(shape: Shape) -> tuple[Any, Any]:
    """In pandas, and all numbers, which every scikit-learn classifier takes."""
    table = shape.table().fill_null(0)
    table = table.with_columns(table[f"code_{index}"].rank("dense") - 1 for index in range(shape.coded))
    return table.drop("died").to_pandas(), table["died"].to_numpy()


def sampler_times(shape: Shape) -> tuple[Cost, float]:
    X, y = frame_of(shape)
    sampler = equiprog.DoublePrioritizedSampler(TARGET, units=4)
    ours = cost(lambda: sampler.fit_resample(X, y))
    peer = RandomOverSampler(sampling_strategy={1: int(y[sampler.sample_indices_].sum())})
    return ours, fastest(lambda: peer.fit_resample(X, y))


def fit_by_hand(X: Any, y: Any) -> Any:
    training, held_out = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
    members, validation, fits = X["code_0"].to_numpy() == TARGET["code_0"], X.iloc[held_out], {}
    events = training[members[training] & (y[training] == 1)]
    for units in UNITS:
        rows = np.append(training, np.tile(events, units - 1))
        model = LogisticRegression().fit(X.iloc[rows], y[rows])
        flagged = IsotonicRegression().fit_transform(model.predict_proba(validation)[:, 1], y[held_out]) >= 0.2
        fits[model] = balanced_accuracy_score(y[held_out], flagged, sample_weight=members[held_out])
    return max(fits, key=fits.__getitem__)


def classifier_times(shape: Shape) -> tuple[Cost, float]:
    classifier = equiprog.DoublePrioritizedClassifier(targets=[TARGET], units=UNITS, random_state=0)
    classifier.fit(*frame_of(SMALL))
    X, y = frame_of(shape)
    return cost(lambda: classifier.fit(X, y)), fastest(lambda: fit_by_hand(X, y))


def estimator_rows(setting: Setting) -> Iterator[Row]:
    for interface, times, peer in (
        ("`DoublePrioritizedSampler`", sampler_times, "RandomOverSampler, with as many copies"),
        ("`DoublePrioritizedClassifier`", classifier_times, "the same logistic fits in scikit-learn"),
    ):
        for shape in SMALL, LONG.at(setting), WIDE.at(setting):
            ours, seconds = apart(times, shape)
            yield Row(interface, str(shape), ours, peer, seconds, LEVEL)


SUPPLIERS = {"estimators": estimator_rows}
