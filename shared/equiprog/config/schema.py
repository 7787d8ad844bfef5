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
    existing = schema.get("anyOf") or [{key: value for key, value in schema.items() if key != "default"}]
    return _either(*existing, *(choice for choice in choices if choice not in existing)) | default


def _or_list(schema: Schema) -> Schema:
    return _also(schema, {"type": "array", "items": schema})


def study_schema() -> str:
    schema = Study.model_json_schema(schema_generator=_AsWritten)
    keys, definitions = schema["properties"], schema["$defs"]

    for key in "model", "protocol":
        references = [choice for choice in keys[key]["anyOf"] if "$ref" in choice]
        kinds = [definitions[reference["$ref"].rpartition("/")[2]]["properties"] for reference in references]
        keys[key] = _either(*references, {"enum": [fields["kind"]["default"] for fields in kinds]})
        if key == "model":
            # A list of models, or of values, makes a grid.
            keys[key] = _or_list(keys[key])
            for fields in kinds:
                fields |= {name: _or_list(field) for name, field in fields.items()}
    keys["groups"]["additionalProperties"] = _also(keys["groups"]["additionalProperties"], SCALAR)
    score = _either({"$ref": "#/$defs/ScoreColumn"}, SCALAR)
    keys["score"] = _or_list(score)
    short_forms = {
        "data": [SCALAR, SCALARS],
        "outcome": [SCALAR],
        "groups": [SCALARS],
        "threshold": [{"const": "paper"}],
    }
    keys |= {key: _also(keys[key], *forms) for key, forms in short_forms.items()}
    keys |= {"methods": _or_list({"enum": [*METHODS, "all"]}), "preset": {"enum": list(PRESETS)}}
    for entry in schema, *definitions.values():
        # An empty key takes its default, and a preset or a format may supply any key but the path.
        entry["properties"] = {name: _also(field, {"type": "null"}) for name, field in entry["properties"].items()}
        entry["required"] = [name for name in entry.get("required", ()) if name in ("data", "path", "column")]
        entry.pop("description", None)
    return json.dumps({"$schema": _AsWritten.schema_dialect} | schema, indent=1) + "\n"
