"""What `check` and `predict` do, as a user would write it with polars and scikit-learn.

python by_hand.py check DATA, or python by_hand.py predict MODEL DATA OUT
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import polars as pl


def read(data: str) -> pl.DataFrame:
    return pl.read_csv(data).with_columns(pl.col(pl.String).cast(pl.Categorical))


def check(data: str) -> None:
    """Counts the groups, deals the folds, and looks for a column that gives the outcome away."""
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    table = read(data)
    died = table["died"].to_numpy()
    print(table.group_by("code_0").agg(pl.len(), pl.sum("died")))
    print([len(test) for _, test in StratifiedKFold(10, shuffle=True).split(died, died)])
    risks = table.select(
        pl.selectors.float().fill_null(strategy="mean"),
        *(pl.mean("died").over(name).alias(name) for name in table.select(pl.col(pl.Categorical)).columns),
    )
    print([own.name for own in risks if abs(roc_auc_score(died, own.to_numpy()) - 0.5) > 0.45])


def fit(table: pl.DataFrame) -> tuple[Any, Any]:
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


def risks_of(model: str | Path, table: pl.DataFrame) -> pl.DataFrame:
    pipeline, calibration = pickle.loads(Path(model).read_bytes())
    risk = calibration.predict(pipeline.predict_proba(table)[:, 1])
    return pl.DataFrame({"risk": risk, "flagged": risk >= 0.2}).with_row_index("row")


def predict(model: str, data: str, out: str) -> None:
    risks_of(model, read(data)).write_csv(out)


if __name__ == "__main__":
    {"check": check, "predict": predict}[sys.argv[1]](*sys.argv[2:])
