"""The peers of scaling.py: the same jobs, as an analyst would write them. Each works in a folder with data.parquet."""

import pickle
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, early_stopping
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from benchmarks import scaling
from equiprog.methods.repairs.trees import TREES
from tests.helpers.incidence import aalen_johansen
from tests.helpers.own_models import pipeline


def read(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / scaling.DATA)


def features(table: pd.DataFrame) -> pd.DataFrame:
    return table[scaling.FEATURES]


def with_categories(table: pd.DataFrame) -> pd.DataFrame:
    levels = {name: pd.CategoricalDtype(known) for name, known in scaling.LEVELS.items()}
    return features(table).astype(levels).assign(logit=logit(table["risk"]))


class BoostedScore(NamedTuple):
    recalibration: LogisticRegression
    members: list[LGBMClassifier]

    @classmethod
    def fit(cls, table: pd.DataFrame) -> "BoostedScore":
        """Five sets of trees with `boost`'s settings, each stopped early on its own fifth of the rows."""
        X, y, members = with_categories(table), table["died"], []
        recalibration = LogisticRegression().fit(X[["logit"]], y)
        start = recalibration.decision_function(X[["logit"]])
        for seen, unseen in KFold(5).split(X):
            trees = LGBMClassifier(**TREES.parameters(0) | {"metric": "binary_logloss"}, n_estimators=TREES.trees)
            stopping = {"eval_X": X.iloc[unseen], "eval_y": y.iloc[unseen], "eval_init_score": [start[unseen]]}
            stopping["callbacks"] = [early_stopping(12, verbose=False)]
            members.append(trees.fit(X.iloc[seen], y.iloc[seen], init_score=start[seen], **stopping))
        return cls(recalibration, members)

    def risks(self, table: pd.DataFrame) -> np.ndarray:
        X = with_categories(table)
        correction = np.mean([trees.predict(X, raw_score=True) for trees in self.members], axis=0)
        return expit(self.recalibration.decision_function(X[["logit"]]) + correction)


def repair_study(folder: Path) -> None:
    """In each fold: a recalibration, one with a shift and a slope for each group, and the trees."""
    table = read(folder)
    groups = pd.get_dummies(table[scaling.GROUPS], dtype=float)
    terms = np.hstack([groups, groups.mul(logit(table["risk"]), axis=0)])
    cross_val_predict(LogisticRegression(), terms, table["died"], cv=scaling.FOLDS, method="predict_proba")
    for seen, tested in KFold(scaling.FOLDS).split(table):
        BoostedScore.fit(table.iloc[seen]).risks(table.iloc[tested])


def export_boost(folder: Path) -> None:
    (folder / "model.pickle").write_bytes(pickle.dumps(BoostedScore.fit(read(folder))))


@cache
def loaded(folder: Path) -> Any:
    return pickle.loads((folder / "model.pickle").read_bytes())


def predict_boost(folder: Path) -> None:
    loaded(folder).risks(read(folder))


def predict_one_patient(folder: Path) -> None:
    patient = scaling.some_patients(folder)[0]
    loaded(folder).risks(pd.DataFrame([{name: np.nan if value is None else value for name, value in patient.items()}]))


def fit_pipeline(table: pd.DataFrame, units: int) -> Any:
    events = table[(table["code_0"] == "level 2") & (table["died"] == 1)]
    copied = pd.concat([table, *[events] * (units - 1)])
    return pipeline().fit(features(copied), copied["died"])


def estimator_study(folder: Path) -> None:
    table = read(folder)
    for seen, tested in KFold(scaling.FOLDS).split(table):
        training, validation = np.split(seen, [len(seen) - len(tested)])
        for units in scaling.UNITS:
            fit_pipeline(table.iloc[training], units).predict_proba(features(table.iloc[np.r_[validation, tested]]))


def export_estimator(folder: Path) -> None:
    (folder / "model.pickle").write_bytes(pickle.dumps(fit_pipeline(read(folder), 1)))


def predict_estimator(folder: Path) -> None:
    loaded(folder).predict_proba(features(read(folder)))


def sites_study(folder: Path) -> None:
    table = read(folder)
    splits = {"groups": table["site"], "cv": LeaveOneGroupOut()}
    risks = cross_val_predict(pipeline(), features(table), table["died"], **splits, method="predict_proba")
    for _, rows in table.assign(risk=risks[:, 1]).groupby("site"):
        roc_auc_score(rows["died"], rows["risk"])


@cache
def audited(folder: Path) -> pd.DataFrame:
    return read(folder)[["risk", "died", "months", "status", "survey", *scaling.GROUPS]]


def resampled_groups(folder: Path) -> list[pd.DataFrame]:
    """Everyone and each group, in one bootstrap sample."""
    table = audited(folder).sample(frac=1, replace=True, random_state=0)
    return [table, *(rows for name in scaling.GROUPS for _, rows in table.groupby(name))]


def follow_up_replicate(folder: Path) -> None:
    for rows in resampled_groups(folder):
        aalen_johansen(rows["months"].to_numpy(), rows["status"].to_numpy(), scaling.HORIZON) / rows["risk"].mean()


def weighted_replicate(folder: Path) -> None:
    for rows in resampled_groups(folder):
        roc_auc_score(rows["died"], rows["risk"], sample_weight=rows["survey"])
        recall_score(rows["died"], rows["risk"] >= scaling.THRESHOLD, sample_weight=rows["survey"])


@cache
def residuals(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    table = read(folder)
    return pd.get_dummies(features(table)).to_numpy(np.float32), (table["died"] - table["risk"]).to_numpy()


def residual_tree(folder: Path) -> None:
    DecisionTreeRegressor(max_depth=3, min_samples_leaf=30).fit(*residuals(folder))


def describe(folder: Path) -> None:
    pd.read_csv(folder / scaling.CSV, engine="pyarrow").describe(include="all")
