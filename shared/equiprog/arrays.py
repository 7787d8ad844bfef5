"""Names for the array types that pass between modules, and the one way that loops over them are compiled."""

import hashlib
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from equiprog import __version__

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled(function: Callable[Arguments, Result], **options: Any) -> Callable[Arguments, Result]:
    """Compile with Numba on first use, and keep the machine code on disk."""
    import numba  # slow to import, and most modules want only the names above

    from equiprog.kernel_cache import KernelCache

    # Numba notices a change only in the function's own file, and would keep an old callee's code after an upgrade.
    # It names the cache's files after this attribute.
    function.__qualname__ += f"_{_sources_digest()}"
    machine_code: Any = numba.njit(function, nogil=True, error_model="numpy", forceinline=True, **options)
    try:
        machine_code._cache = KernelCache(function)
    except RuntimeError:
        _warn_of_no_cache()
    return cast(Callable[Arguments, Result], machine_code)


@cache
def _sources_digest() -> str:
    """Of the release, and of every module that holds compiled code."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    kernels = [source for source in sources if b"@compiled" in source or b"numba" in source]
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
    """Likewise, with leave to add in any order, so that a sum can use vectors."""
    return compiled(function, fastmath={"reassoc", "contract"})
