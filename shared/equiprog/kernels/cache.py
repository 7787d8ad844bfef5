"""Machine code on disk: loaded without starting the compiler, and saved by one process at a time."""

from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, SciPy's BLAS too. Finished code needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        """Two processes could give one file's number to two signatures, and each would later run the other's code."""
        from filelock import FileLock  # slow to import, and needed only after compiling

        with FileLock(Path(self.cache_path, "kernels.lock")):
            super().save_overload(signature, code)
