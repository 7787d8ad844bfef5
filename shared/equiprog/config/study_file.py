"""Reading a study from YAML."""

import os
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from equiprog import limits
from equiprog.config.study import Study
from equiprog.errors import InputError
from equiprog.files import read_file
from equiprog.models.estimator.settings import identified

# Where pydantic would speak of Python's types, and not of what to write in YAML.
WORDING = {
    "tuple_type": "Write a list, as in [a, b]",
    "dict_type": "Write names with their values, as in {{name: value}}",
    "model_type": "Write keys with their values, as in {{key: value}}",
    "missing": "The list is too short",
    "too_short": "Give at least {min_length}",
    "union_tag_invalid": "Unknown kind {tag!r}. Choose from {expected_tags}",
}


class _Loader(yaml.BaseLoader):
    """Keeps values as typed: YAML's own rules would turn the label NO into False and the code 010 into 8."""

    def __init__(self, content: bytes) -> None:
        # Text copied from a web page has no-break spaces, after which YAML sees no value.
        super().__init__(content.replace(":\xa0".encode(), b": "))
        self._depth = self._values = 0
        self._sizes: dict[int, tuple[int, int]] = {}  # by node: its values and its depth

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts as it goes: a few lines of aliases can stand for billions of values, or for no end of them."""
        self._depth += 1
        limits.STUDY_DEPTH.require(self._depth, "The study")
        before, is_alias = self._values, self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        if is_alias:
            values, depth = self._sizes.get(id(node), (0, limits.STUDY_DEPTH.most + 1))
            limits.STUDY_DEPTH.require(self._depth + depth, "The study")
            self._values += values
        else:
            self._values += 1
            children = chain(*node.value) if node.id == "mapping" else node.value if node.id == "sequence" else ()
            depth = max((self._sizes[id(child)][1] + 1 for child in children), default=0)
            self._sizes[id(node)] = self._values - before, depth
        limits.STUDY_VALUES.require(self._values, "The study")
        self._depth -= 1
        return node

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


def load_study(path: Path) -> Study:
    """The study in this file, with the paths of its data made usable from the working folder."""
    try:
        given = yaml.load(read_file(path, limits.STUDY_BYTES), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: {error.problem}. Indent with spaces, and quote values that hold symbols."
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError(f"{path} is not UTF-8 text. Save the study as a UTF-8 YAML file.") from None
    if not isinstance(given, dict):
        raise InputError(f"{path} is not a study file. It needs the keys `data`, `outcome` and `groups`.")
    study = checked_study({"name": path.stem, **given}, str(path), path.parent)
    # Path.expanduser raises on a name such as "~old.csv".
    data = study.data.with_paths(lambda file: path.parent / os.path.expanduser(file))  # noqa: PTH111
    return study.model_copy(update={"data": data})


def checked_study(given: dict[str, Any], origin: str, folder: Path = Path()) -> Study:
    """Of the user's own study, so any factory that it names is called. Its module may lie in `folder`."""
    try:
        study = Study.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{origin}: {_explain(error.errors()[0], given)}") from None
    if isinstance(study.model, tuple):
        return study.model_copy(update={"model": tuple(identified(model, folder, Path()) for model in study.model)})
    return study.model_copy(update={"model": identified(study.model, folder, Path())})


def _explain(error: Mapping[str, Any], given: Any) -> str:
    # pydantic's path also holds positions and kinds, as in protocol.rotation.folds. Only the file's keys are kept.
    keys = []
    for part in error["loc"]:
        if isinstance(given, dict) and part in given:
            keys.append(str(part))
            given = given[part]
    if error["type"] == "missing" and isinstance(error["loc"][-1], str):
        return f"`{'.'.join([*keys, error['loc'][-1]])}` needs a value. Add it."
    where = ".".join(keys)
    message: str = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] in WORDING:
        message = WORDING[error["type"]].format(**error.get("ctx", {}))
    return (f"`{where}`: " if where else "") + message + ("" if message.endswith("?") else ".")
