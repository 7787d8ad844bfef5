"""Alerts by patient, against counting them in plain pandas. The whole audit also reads and checks the table."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

import equiprog
from benchmarks.harness import Context, Peer, Row, cost, fastest
from equiprog.config.study import Study
from equiprog.data.cohort.build import cohort_from
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.readers.reading import Reading
from equiprog.evaluation.alerts import AlertJudge
from equiprog.evaluation.results import Predictions
from tests.helpers.repeated_scores import COLUMNS, pandas_alerts, vectorised_alerts, ward_scores

THRESHOLD, WINDOW, SNOOZE, HOURS = 0.15, 12, 6, 40
PEER_ROWS = 1_000_000
STUDY = Study.model_validate(
    {"data": "scores.csv", "score": "risk", "threshold": {"risk": THRESHOLD}, "methods": [], "groups": ["ward"]}
    | {"patient": "patient", "alerts": {"at": "hour", "event_at": "onset", "window": WINDOW, "snooze": SNOOZE}}
)


def alert_figures(cohort: Cohort, tested: Predictions) -> dict[str, dict[str, float | None]]:
    """With their bootstrap intervals, which the peer does not have."""
    stays = AlertJudge(cohort, tested, STUDY.alerts, 0).stays(tested.flagged)
    return {group.label: stays.metrics(group).values for group in cohort.audited_groups(())}


def audited_alerts(table: pl.DataFrame) -> object:
    options: dict[str, Any] = COLUMNS | {"threshold": THRESHOLD, "window": WINDOW, "snooze": SNOOZE}
    return equiprog.audit(table, group="ward", **options).alerts


def alert_rows(context: Context) -> Iterator[Row]:
    table, rule = ward_scores(0, context.sized(10_000_000 // HOURS), hours=HOURS), ("ward", THRESHOLD, WINDOW, SNOOZE)
    for order, rows in ("by patient", table), ("in no order", table.sample(fraction=1, shuffle=True, seed=0)):
        cohort = cohort_from(Reading(rows), STUDY.cohort_settings())
        tested = STUDY.given_scores["original"].evaluate(cohort, "original", STUDY.threshold)[0]
        ours, peer = partial(alert_figures, cohort, tested), partial(vectorised_alerts, rows.to_pandas(), *rule)
        found, expected = ours(), peer()
        if any(abs(found[group][name] - expected[group][name]) > 1e-9 for group in found for name in found[group]):
            raise RuntimeError("The alerts differ from those that pandas counts.")
        label = f"{len(rows):,} scores, {order}"
        yield Row("alert figures", label, cost(ours), Peer(fastest(peer), "vectorised pandas, without intervals"))
    some = table.head(PEER_ROWS)
    seconds = fastest(partial(pandas_alerts, some.to_pandas(), *rule)) * len(table) / len(some)
    whole = cost(partial(audited_alerts, table), warm_up=partial(audited_alerts, table.head(20_000)), repeats=1)
    yield Row("`audit().alerts`", f"{len(table):,} scores", whole, Peer(seconds, "pandas by patient, scaled"))


BENCHMARKS = {"alerts": alert_rows}
