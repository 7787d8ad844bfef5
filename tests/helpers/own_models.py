"""A user's own estimators, and a table with the kinds of column that they must cope with."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

RARE_WARD = "zq rare ward"


def patients(rows=900, seed=0):
    """Its columns are in no alphabetical order, and its numbers have more digits than single precision holds."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "urea": random.lognormal(1.8, 0.4, rows),
            "ward": random.choice(["medical", "cardiac", "surgical"], rows),
            "age": random.integers(20, 95, rows),
            "sex": random.integers(1, 3, rows),
            "race": random.choice(["white", "black", None], rows, p=[0.7, 0.25, 0.05]),
            "noise": random.normal(size=rows),
        }
    )
    logit = -1.3 + 0.05 * (table["age"] - 57) + 0.1 * (table["urea"] - 6) + 0.4 * (table["ward"] == "cardiac")
    table["died"] = (random.random(rows) < 1 / (1 + np.exp(-logit))).astype(int)
    table.loc[random.random(rows) < 0.1, "urea"] = np.nan
    table.loc[:3, "ward"] = RARE_WARD
    return table


def prepared(classifier):
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    text = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(numbers, text), classifier)


def pipeline():
    return prepared(LogisticRegression())


def histogram_boosting():
    return HistGradientBoostingClassifier(max_iter=15, max_leaf_nodes=4, max_features=0.5, random_state=1)


def xgboost():
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=15, max_depth=2, colsample_bytree=0.5, enable_categorical=True, random_state=1)


def unseeded_forest():
    return prepared(RandomForestClassifier(5, min_samples_leaf=20))


def neighbours():
    """Its `fit` takes no weights, and it keeps its training rows."""
    return prepared(KNeighborsClassifier(25))


class Remembering(ClassifierMixin, BaseEstimator):
    """It keeps the ages that it saw, under a name of its own."""

    def fit(self, X, y):
        self.seen_, self.classes_ = {"ages": np.sort(X["age"])}, np.array([0, 1])
        return self

    def predict_proba(self, X):
        rank = np.searchsorted(self.seen_["ages"], X["age"]) / len(self.seen_["ages"])
        return np.column_stack([1 - rank, rank])
