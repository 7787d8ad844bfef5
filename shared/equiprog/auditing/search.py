"""The search for failing groups, without the rest of an audit."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from equiprog.auditing.audit import audit
from equiprog.errors import InputError

# An audit needs an attribute. The score, in bands with this one edge, is an attribute that has a single group.
BELOW_ANY_SCORE = -(10**38)
COLUMNS = "group", "kind", "metric", "value", "low", "high", "rest", "p"


def search(
    data: Any, outcome: str | None = None, score: str = "", columns: str | Sequence[str] = (), **options: Any
) -> pl.DataFrame:
    """The rules over `columns` that describe groups whose risks are wrong, beyond chance. It withholds nothing.

    Args:
        data: a pandas or polars DataFrame, or a file's path.
        outcome: its column. `time`, `event` and `horizon` may take its place.
        score: the column of a model's risks, for patients that it was not trained on.
        columns: those that a rule may read.
        options: any other of `audit`, such as `patient`, `weight` or `points`.

    >>> import equiprog, numpy as np, polars as pl
    >>> random = np.random.default_rng(0)
    >>> age, sex, risk = random.integers(20, 100, 5000), random.choice(["F", "M"], 5000), random.uniform(0, 0.3, 5000)
    >>> died = random.random(5000) < np.where((sex == "F") & (age >= 80), 3 * risk, risk)
    >>> patients = pl.DataFrame({"age": age, "sex": sex, "risk": risk, "died": died})
    >>> equiprog.search(patients, "died", "risk", ["age", "sex"]).select("group", "metric").rows()
    [('age>=80 & sex=F', 'observed_expected')]
    """
    if not len(columns) or not (score and isinstance(score, str)):
        raise InputError("A search needs one `score`, and the `columns` that a rule may read.")
    # No rule depends on the threshold, so none is chosen.
    options.setdefault("threshold", 0.5)
    options.setdefault("group", f"{score}:{BELOW_ANY_SCORE}")
    found = audit(data, outcome, score, search=columns if isinstance(columns, str) else list(columns), **options)
    return found.findings.filter(named=False).select(COLUMNS)
