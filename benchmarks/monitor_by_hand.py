"""What an analyst would write in place of `monitor`, with pandas, SciPy, scikit-learn and Matplotlib.

It takes the baseline's calibration for exact, has no flag rates, and writes one chart and no page.
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import logit
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression

INPUTS, RUNS = ["age", "creatinine", "lactate", "heart_rate"], 6000


def cusum(steps: np.ndarray) -> np.ndarray:
    totals = steps.cumsum(axis=-1)
    return totals - np.minimum.accumulate(np.minimum(totals, 0), axis=-1)


def monitor(baseline: str, data: str, out: str) -> None:
    before, later = pd.read_csv(baseline, engine="pyarrow"), pd.read_csv(data, engine="pyarrow")
    design = [pd.get_dummies(table["ward"]).assign(logit=logit(table["risk"])) for table in (before, later)]
    risk = LogisticRegression().fit(design[0], before["died"]).predict_proba(design[1])[:, 1]
    later = later.assign(month=pd.to_datetime(later["date"]).dt.to_period("M"), expected=risk, cost=np.log1p(risk))
    sums = later.groupby(["ward", "month"])[["died", "expected", "cost"]].sum().unstack(fill_value=0)
    events, expected, cost = (sums[name].to_numpy() for name in ("died", "expected", "cost"))
    simulated = np.random.default_rng(0).poisson(expected, (RUNS, *expected.shape))
    limit = np.quantile(cusum(simulated * np.log(2) - cost).max(axis=(1, 2)), 0.95)
    tests = [
        (month, name, ks_2samp(before[name].dropna(), rows[name].dropna(), method="asymp").pvalue)
        for month, rows in later.groupby("month")
        for name in INPUTS
    ]
    pd.DataFrame(tests, columns=["month", "input", "p"]).to_csv(f"{out}.csv")
    figure = Figure(figsize=(9.6, 8))
    for axes, chart in zip(figure.subplots(4, 3).flat, cusum(events * np.log(2) - cost), strict=False):
        axes.plot(chart)
        axes.axhline(limit)
    figure.savefig(f"{out}.png", dpi=200)


if __name__ == "__main__":
    monitor(*sys.argv[1:])
