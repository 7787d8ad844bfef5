"""What `check`, `predict` and the DP classifier do, as a user would write it with polars and scikit-learn.

python by_hand.py check DATA, or python by_hand.py predict MODEL DATA OUT
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import polars as pl


def read(data: str | Path) -> pl.DataFrame:
    return pl.read_csv(data).with_columns(pl.col(pl.String).cast(pl.Categorical))


def check(data: str) -> None:
    """Counts the groups, splits the folds, and looks for a column that leaks the outcome."""
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    table = read(data)
    died = table["died"].to_numpy()
    print(table.group_by("code_0").agg(pl.len(), pl.sum("died")))
    print([len(test) for _, test in StratifiedKFold(10, shuffle=True).split(died, died)])
    scores = table.select(
        pl.selectors.float().fill_null(strategy="mean"),
        *(pl.mean("died").over(name).alias(name) for name in table.select(pl.col(pl.Categorical)).columns),
    )
    print([column.name for column in scores if abs(roc_auc_score(died, column.to_numpy()) - 0.5) > 0.45])


def fit_pipeline(table: pl.DataFrame) -> tuple[Any, Any]:
    """One network of the usual size, and its calibration. Its weights have no bearing on its speed."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.isotonic import IsotonicRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, table.select(pl.selectors.float()).columns),
        (OneHotEncoder(handle_unknown="ignore"), table.select(pl.col(pl.String)).columns),
    )
    pipeline = make_pipeline(encoder, MLPClassifier((20, 20), tol=1, n_iter_no_change=1))
    scores = pipeline.fit(table, table["died"]).predict_proba(table)[:, 1]
    return pipeline, IsotonicRegression(out_of_bounds="clip").fit(scores, table["died"].to_numpy())


def risks(model: str | Path, table: pl.DataFrame) -> pl.DataFrame:
    pipeline, calibration = pickle.loads(Path(model).read_bytes())
    risk = calibration.predict(pipeline.predict_proba(table)[:, 1])
    return pl.DataFrame({"risk": risk, "flagged": risk >= 0.2}).with_row_index("row")


def predict(model: str, data: str, out: str) -> None:
    risks(model, read(data)).write_csv(out)


def fit_dp(X: Any, y: Any, target: dict[str, int], unit_counts: tuple[int, ...]) -> Any:
    import numpy as np
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.model_selection import train_test_split

    training, held_out = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
    members, validation, accuracy = X["code_0"].to_numpy() == target["code_0"], X.iloc[held_out], {}
    events = training[members[training] & (y[training] == 1)]
    for units in unit_counts:
        rows = np.append(training, np.tile(events, units - 1))
        model = LogisticRegression().fit(X.iloc[rows], y[rows])
        flagged = IsotonicRegression().fit_transform(model.predict_proba(validation)[:, 1], y[held_out]) >= 0.2
        accuracy[model] = balanced_accuracy_score(y[held_out], flagged, sample_weight=members[held_out])
    return max(accuracy, key=accuracy.get)


if __name__ == "__main__":
    {"check": check, "predict": predict}[sys.argv[1]](*sys.argv[2:])
