"""What a study need not say, because its preset or its data's format says it."""

from typing import Any

from equiprog.data.sources import FORMATS, source_keys
from equiprog.errors import suggestion

Keys = dict[str, Any]

_SEER: Keys = {
    "model": {"kind": "mlp", "hidden": [20, 20], "dropout": 0.1, "epochs": 25, "batch": 20},
    "protocol": {"kind": "holdout", "split": [0.8, 0.1, 0.1], "repeats": 5},
    "threshold": {"grid": "fixed"},
    "calibration": "isotonic",
}
_SEER_CASES = {"format": "seer-ascii", "years": [2004, 2009]}
# The paper drops a patient who died of another cause before the horizon, like one who was lost.
_SEER_OUTCOME = {"censored": "drop", "competing": []}

# The four tasks of Afrose et al. 2022, as a study file would write them.
PRESETS: dict[str, Keys] = {
    "bcs": _SEER | {"data": _SEER_CASES | {"site": "breast"}, "outcome": _SEER_OUTCOME},
    "lcs": _SEER | {"data": _SEER_CASES | {"site": "lung"}, "outcome": _SEER_OUTCOME | {"predict": "survival"}},
    "ihm": {
        "data": {"format": "mimic3-benchmark", "task": "in-hospital-mortality"},
        "model": {"kind": "lstm", "hidden": [16, 16], "dropout": 0.3, "epochs": 100, "batch": 8},
        "protocol": {"kind": "holdout", "split": [0.7, 0.15, 0.15], "repeats": 5},
        "threshold": {"grid": "fixed"},
        "calibration": "isotonic",
    },
    "decomp": {
        "data": {"format": "mimic3-benchmark", "task": "decompensation"},
        "model": {"kind": "lstm", "hidden": [128], "dropout": 0, "epochs": 50, "batch": 8},
        "protocol": {"kind": "holdout", "split": [0.7, 0.15, 0.15], "repeats": 1},
        "threshold": {"grid": "fixed"},
        "calibration": "isotonic",
    },
}
# The paper gives DP's LSTMs fewer epochs than the original.
DP_EPOCHS = {"ihm": 50, "decomp": 10}

# The keys that are overridden one by one. Within each, a key that is changed also removes those it cannot stand beside.
DISPLACES: dict[str, dict[str, tuple[str, ...]]] = {
    "model": {},
    "outcome": {"column": ("time", "event", "horizon", "competing"), "time": ("column",), "event": ("competing",)},
    "protocol": {"column": ("split",), "split": ("column",), "folds": ("kind", "split", "column", "repeats")},
}


def completed(given: Keys) -> Keys:
    """The keys of a study file, over those of its preset, over its format's defaults."""
    name = given.get("preset")
    if name is not None and str(name) not in PRESETS:
        raise ValueError(f"Unknown preset {name!r}. {suggestion(str(name), PRESETS)}")
    preset, data = PRESETS.get(str(name), {}), source_keys(given.get("data"))
    preset_data = preset.get("data", {})
    if not isinstance(data, dict) or not (source := FORMATS.get(str((preset_data | data).get("format", "table")))):
        return _overridden(preset, given)
    data = {key: value for key, value in preset_data.items() if key in source.model_fields} | data
    if preset and data["format"] == "mimic3-benchmark":
        preset = _overridden(preset, {"protocol": {"column": "split"}})
    return _overridden(_overridden(source.study_defaults, preset), given | {"data": data})


def _overridden(base: Keys, given: Keys) -> Keys:
    keys, grid, columns = base | given, given.get("model"), given.get("groups")
    for name, displaces in DISPLACES.items():
        old, new = base.get(name), given.get(name)
        if isinstance(new, str):
            new = {"column" if name == "outcome" else "kind": new}
        if isinstance(old, dict) and isinstance(new, dict) and new.get("kind") in (None, old.get("kind")):
            keys[name] = _merged(old, new, displaces)
    if isinstance(grid, list) and "model" in base:
        keys["model"] = [{"kind": base["model"]["kind"]} | item if isinstance(item, dict) else item for item in grid]
    if isinstance(columns, list) and all(isinstance(column, str) for column in columns):
        keys["groups"] = {column: base.get("groups", {}).get(column, column) for column in columns}
    return keys


def _merged(old: Keys, new: Keys, displaces: dict[str, tuple[str, ...]]) -> Keys:
    # None leaves `competing` unsaid, so it must not undo what a format knows.
    new = {key: value for key, value in new.items() if (key, value) != ("competing", None)}
    displaced = {other for key in new if new[key] != old.get(key) for other in displaces.get(key, ())}
    # An empty list names nothing, so it can stand beside any key.
    return {key: value for key, value in old.items() if key not in displaced or value == []} | new
