"""The one way that loops over arrays are compiled."""

import hashlib
import warnings
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from equiprog import __version__

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Kernel:
    """Stands for a compiled function until it is first called, since Numba is slow to import."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        from equiprog.kernels.cache import KernelCache

        # Numba notices a change only in the function's own file, and would keep an old callee's code after an
        # upgrade. It names the cache's files after this attribute.
        self._function.__qualname__ += f"_{_sources_digest()}"
        options = {"nogil": True, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
        dispatcher = numba.njit(self._function, **options | self._options)
        try:
            dispatcher._cache = KernelCache(self._function)
        except RuntimeError:
            _warn_of_no_cache()
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Lets other compiled functions call it."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def compiled(function: Callable[Arguments, Result], **options: Any) -> Callable[Arguments, Result]:
    """Compile with Numba on first use, and keep the machine code on disk."""
    return cast(Callable[Arguments, Result], _Kernel(function, options))


@cache
def _sources_digest() -> str:
    """Of the release, and of every module that holds compiled code."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    kernels = [source for source in sources if b"@compiled" in source or b"from numba" in source]
    return hashlib.sha256(b"".join([__version__.encode(), *kernels])).hexdigest()[:8]


@cache
def _warn_of_no_cache() -> None:
    # The temporary folder will not do: the cache is pickled, and other users can write there.
    warnings.warn(
        "Neither equiprog's folder nor your home can be written, so every run compiles its kernels again. "
        "Set NUMBA_CACHE_DIR to a folder of your own.",
        stacklevel=1,
    )


def compiled_sums(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like `compiled`, but additions may be reordered, so that a sum can use SIMD instructions."""
    return compiled(function, fastmath={"reassoc", "contract"})


def compiled_once(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like `compiled`, for a long function that its callers should not each hold a copy of."""
    return compiled(function, forceinline=False)
