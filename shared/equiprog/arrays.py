"""Names for the array types that pass between modules, and the one way that loops over them are compiled."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile with Numba on first use, and keep the machine code on disk."""
    import numba  # slow to import, and most modules want only the names above

    machine_code = numba.njit(function, cache=True, nogil=True, error_model="numpy", forceinline=True)
    return cast(Callable[Arguments, Result], machine_code)
