"""The study file's JSON Schema: the settings' own, widened by the short forms that a file may use."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from equiprog.config.presets import PRESETS
from equiprog.config.study import Study
from equiprog.methods.registry import METHODS

Schema = dict[str, Any]

# An editor reads the labels 1 and true as a number and a flag; equiprog keeps them as typed.
SCALAR: Schema = {"type": ["string", "number", "boolean"]}
SCALARS: Schema = {"type": "array", "items": SCALAR}


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> Schema:
        return dict(SCALAR)

    def tuple_schema(self, schema: Any) -> Schema:
        listed = super().tuple_schema(schema)
        return _either(listed, listed["items"]) if "items" in listed else listed

    def tagged_union_schema(self, schema: Any) -> Schema:
        return _either(*super().tagged_union_schema(schema)["oneOf"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _either(*choices: Schema) -> Schema:
    return {"anyOf": list(choices)}


def _also(schema: Schema, *choices: Schema) -> Schema:
    default = {"default": schema["default"]} if "default" in schema else {}
    own = schema.get("anyOf") or [{key: value for key, value in schema.items() if key != "default"}]
    return _either(*own, *(choice for choice in choices if choice not in own)) | default


def study_schema() -> str:
    schema = Study.model_json_schema(schema_generator=_AsWritten)
    keys, parts = schema["properties"], schema["$defs"]

    def kinds_of(key: str) -> list[Schema]:
        return [parts[own["$ref"].rpartition("/")[2]] for own in keys[key]["anyOf"] if "$ref" in own]

    for model in kinds_of("model"):
        # A list of values makes a grid.
        model["properties"] = {
            name: _also(own, {"type": "array", "items": own}) for name, own in model["properties"].items()
        }
    for key in "model", "protocol":
        names = {"enum": [kind["properties"]["kind"]["default"] for kind in kinds_of(key)]}
        entry = _either(*(own for own in keys[key]["anyOf"] if "$ref" in own), names)
        keys[key] = _also(entry, {"type": "array", "items": entry}) if key == "model" else entry
    keys["groups"]["additionalProperties"] = _also(keys["groups"]["additionalProperties"], SCALAR)
    short_forms = {
        "data": [SCALAR, SCALARS],
        "outcome": [SCALAR],
        "groups": [SCALARS],
        "threshold": [{"const": "paper"}],
    }
    keys |= {key: _also(keys[key], *forms) for key, forms in short_forms.items()}
    method = {"enum": [*METHODS, "all"]}
    keys |= {"methods": _either(method, {"type": "array", "items": method}), "preset": {"enum": list(PRESETS)}}
    for part in schema, *parts.values():
        # An empty key takes its default, and a preset or a format may supply any key but the path.
        part["properties"] = {name: _also(own, {"type": "null"}) for name, own in part["properties"].items()}
        part["required"] = [name for name in part.get("required", ()) if name in ("data", "path", "column")]
        part.pop("description", None)
    return json.dumps({"$schema": _AsWritten.schema_dialect} | schema, indent=1) + "\n"
