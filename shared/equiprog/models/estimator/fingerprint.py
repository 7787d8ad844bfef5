"""A hash of an unfitted estimator's parameters and code, which is the same in every process.

The user's own code counts by its text, and a library by its version.
"""

import hashlib
import inspect
import re
import site
import sys
import sysconfig
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

PLAIN = (str, bytes, int, float, complex, type(None), np.generic)
COLLECTIONS = (list, tuple, set, frozenset, dict, np.ndarray)
CODE = (FunctionType, type, ModuleType)


class Fingerprint:
    def __init__(self, estimator: Any, factory: Any = None) -> None:
        # The factory's package is the user's own even where it is installed, as it may be on a worker.
        self._own_package = _package(factory) if isinstance(factory, FunctionType) else None
        self._libraries: set[str] = set()
        self._seen: dict[int, tuple[int, Any]] = {}  # each is kept, so that no other takes its id
        described = self._describe([estimator, factory])
        self.libraries = ", ".join(sorted(filter(None, map(_release, self._libraries))))
        self.digest = hashlib.sha256(repr([described, self.libraries]).encode()).hexdigest()[:32]

    def _describe(self, value: Any) -> Any:
        if isinstance(value, PLAIN):
            return repr(value)
        if isinstance(value, np.ndarray):
            return self._describe(value.tolist())
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return [self._describe(item) for item in sorted(value, key=repr)]
        if isinstance(value, dict):
            return [[self._describe(key), self._describe(item)] for key, item in value.items()]
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return self._code(value) if isinstance(value, CODE) else self._instance(value)

    def _instance(self, value: Any) -> Any:
        """By the parts from which `copy` would rebuild it."""
        if _package(type(value)) == "scipy" and hasattr(value, "dist"):
            # A distribution to search over also holds the state of NumPy's global generator.
            return self._describe([type(value.dist), value.args, value.kwds])
        try:
            parts = value.__reduce_ex__(2)
        except TypeError:
            parts = repr(value)
        if isinstance(parts, str):
            return [self._describe(type(value)), parts, self._describe(getattr(value, "__wrapped__", None))]
        return self._describe([list(part) if isinstance(part, Iterator) else part for part in parts])

    def _code(self, value: Any) -> Any:
        name = getattr(value, "__qualname__", value.__name__)
        if not self._is_own(value):
            self._libraries.add(_package(value))
            return f"{_package(value)} {name}"
        if isinstance(value, type):
            members = {key: _unwrapped(member) for key, member in vars(value).items()}
            # Dunder names other than methods differ between versions of Python.
            written = {key: one for key, one in members.items() if key[:2] != "__" or isinstance(one, FunctionType)}
            return [name, self._describe(value.__bases__), self._plain_or_code(written)]
        return self._function(value) if isinstance(value, FunctionType) else name

    def _function(self, function: FunctionType) -> Any:
        names = sorted({name for code in _nested(function.__code__) for name in code.co_names})
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for module in [one for one in used.values() if isinstance(one, ModuleType) and self._is_own(one)]:
            used |= {f"{module.__name__}.{name}": vars(module)[name] for name in names if name in vars(module)}
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return [
            function.__qualname__,
            _text(function.__code__),
            self._plain_or_code(used),
            self._describe([enclosed, defaults]),
        ]

    def _plain_or_code(self, named: dict[str, Any]) -> Any:
        """A library's other objects, such as a logger, change without changing the model."""
        kinds = (*PLAIN, *COLLECTIONS, *CODE)
        unwrapped = {name: getattr(one, "__wrapped__", one) if callable(one) else one for name, one in named.items()}
        kept = {name: one for name, one in unwrapped.items() if isinstance(one, kinds) or self._counts(one)}
        return self._describe(kept)

    def _counts(self, value: Any) -> bool:
        """The user's own objects, such as her options; and estimators and patterns."""
        return (
            self._is_own(type(value)) or hasattr(type(value), "get_params") or isinstance(value, re.Pattern | partial)
        )

    def _is_own(self, value: Any) -> bool:
        package = _package(value)
        if package in (self._own_package, "__main__"):
            return True
        file = getattr(sys.modules.get(package), "__file__", None)
        return package != "equiprog" and package not in sys.stdlib_module_names and not _is_installed(file)


def _package(value: Any) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(module).partition(".")[0]


def _unwrapped(member: Any) -> Any:
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def _is_installed(file: str | None) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("purelib")]
    return file is not None and any(Path(file).is_relative_to(folder) for folder in folders)


@cache
def _release(package: str) -> str:
    """Empty for the standard library, and for NumPy and the like, which hold no model."""
    if package in (*sys.stdlib_module_names, "equiprog", "numpy", "pandas", "scipy"):
        return ""
    version = getattr(sys.modules.get(package), "__version__", None)
    with suppress(metadata.PackageNotFoundError):
        version = version or metadata.version(package)
    return f"{'scikit-learn' if package == 'sklearn' else package} {version}"


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)


def _text(code: CodeType) -> str:
    """Its file's hash, which every version of Python agrees on.

    A notebook has no file, and a file may have changed since it was imported. Then it is the compiled code.
    """
    with suppress(OSError, SyntaxError, ValueError), tokenize.open(code.co_filename) as file:
        digest, compiled = _compiled(file.read())
        if code in compiled:
            return digest
    return repr([(one.co_code, one.co_names, _constants(one)) for one in _nested(code)])


def _constants(code: CodeType) -> list[Any]:
    plain = (constant for constant in code.co_consts if not inspect.iscode(constant))
    return [sorted(map(repr, one)) if isinstance(one, frozenset) else one for one in plain]


@lru_cache(32)
def _compiled(source: str) -> tuple[str, set[CodeType]]:
    return hashlib.sha256(source.encode()).hexdigest(), set(_nested(compile(source, "", "exec", dont_inherit=True)))
