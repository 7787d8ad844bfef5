"""Reading a study from YAML."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from equiprog.errors import InputError
from equiprog.study import Study


class _Loader(yaml.BaseLoader):
    """Keeps values as typed: YAML's own rules would turn the label NO into False and the code 010 into 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        return {key: value for key, value in mapping.items() if value is not None}


_Loader.add_implicit_resolver("unset", re.compile(r"^(~|null|)$"), ["~", "n", ""])
_Loader.add_constructor("unset", lambda loader, node: None)


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def load_study(path: Path) -> Study:
    """The study in this file, with the path of its data made usable from the working folder."""
    try:
        given = yaml.load(read_file(path), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: {error.problem}. Indent with spaces, and quote values that hold symbols."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text. Save the study as a UTF-8 YAML file.") from None
    if not isinstance(given, dict):
        raise InputError(f"{path} is not a study file. It needs the keys `data`, `outcome` and `groups`.")
    try:
        study = Study.model_validate({"name": path.stem, **given})
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error.errors()[0])}") from None
    data = study.data.model_copy(update={"path": path.parent / study.data.path.expanduser()})
    return study.model_copy(update={"data": data})


def _explain(error: ErrorDetails) -> str:
    where = ".".join(str(part) for part in error["loc"] if not isinstance(part, int))
    if error["type"] == "missing":
        return f"`{where}` needs a value. Add it."
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    return (f"`{where}`: " if where else "") + message + ("" if message.endswith("?") else ".")
