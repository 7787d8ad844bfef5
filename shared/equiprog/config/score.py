"""What the key `score` decides about the rest of a study."""

from collections.abc import Sequence
from typing import Any

from equiprog.data.settings import ScoreColumn
from equiprog.evaluation.threshold_rule import ThresholdRule
from equiprog.methods.registry import DEFAULT_REPAIRS


def with_score_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """One score is repaired unless the study says otherwise. Several can only be audited."""
    if not (score := given.get("score")):
        return given
    if "model" in given:
        raise ValueError("Give `score` or `model`, not both: the model of a `score` already exists.")
    several = isinstance(score, list | tuple) and len(score) > 1
    outcome, alerts = given.get("outcome", {}), given.get("alerts")
    if isinstance(alerts, dict) and isinstance(outcome, dict) and not {"column", "time"} & outcome.keys():
        # The outcome of a repeated score is then an event within the window.
        given = given | {"outcome": outcome | {"column": alerts.get("event_at") or ""}}
    return {"methods": () if several else DEFAULT_REPAIRS} | given


def check_scores(scores: Sequence[ScoreColumn], rule: ThresholdRule, is_audit: bool) -> None:
    """Raises ValueError where the study's keys contradict each other."""
    if rule.score is not None and not scores:
        raise ValueError("`threshold: {score: ...}` needs a `score`. Name its column, or write {risk: ...}.")
    if len(scores) > 1 and not is_audit:
        raise ValueError("Only one score can be repaired at a time. Name one in `score`, or write `methods: []`.")
    if len({score.column for score in scores}) < len(scores):
        raise ValueError("Name each column in `score` once.")
    for score in scores:
        if score.threshold is not None and rule != ThresholdRule():
            raise ValueError(f"{score.column!r} has a threshold in `score`, and so has the study. Give it once.")
        threshold = at_threshold(score, rule).threshold
        if not score.points and threshold is not None and not 0 <= threshold <= 1:
            raise ValueError(
                f"The threshold of {score.column!r} lies outside 0 to 1. "
                f"If it is no probability, write `score: {{column: {score.column}, points: true}}`."
            )


def at_threshold(score: ScoreColumn, rule: ThresholdRule) -> ScoreColumn:
    """With the study's threshold on the score's own scale, unless only the data can place it."""
    if rule.score is not None:
        return score.model_copy(update={"threshold": rule.score})
    if rule.risk is not None and not score.points:
        # Rounded, or 1 - 0.7 would lie just beyond a score of 0.3.
        return score.model_copy(update={"threshold": round(1 - rule.risk, 12) if score.lower_is_riskier else rule.risk})
    return score
