"""What a study need not say, because its data's format says it."""

from typing import Any

from equiprog.sources import FORMATS, source_keys

Keys = dict[str, Any]

# A study that gives one of these keys has chosen another way, so nothing is left to add to.
FRESH_START = {"outcome": {"column"}, "protocol": {"folds"}, "model": set[str](), "data": set[str]()}


def completed(given: Keys) -> Keys:
    """The keys of a study file, over those that its format brings."""
    data = source_keys(given.get("data"))
    source = FORMATS.get(str(data.get("format"))) if isinstance(data, dict) else None
    return _overridden(source.brings if source else {}, given)


def _overridden(usual: Keys, given: Keys) -> Keys:
    keys = usual | given
    for name, fresh_start in FRESH_START.items():
        under, over = usual.get(name), given.get(name)
        if isinstance(under, dict) and isinstance(over, dict) and not fresh_start & over.keys():
            keys[name] = under | over
    if isinstance(columns := given.get("groups"), list) and all(isinstance(column, str) for column in columns):
        keys["groups"] = {column: usual.get("groups", {}).get(column, column) for column in columns}
    return keys
