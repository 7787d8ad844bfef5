"""The services, which run the library's jobs on Celery, Redis and MinIO."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from equiprog.pipeline.studies import run_study as run_study
    from equiprog_services.studies import submit_study as submit_study

# Each is imported on first use, so that the command and the workers start at once.
_HOMES = {"run_study": "equiprog.pipeline.studies", "submit_study": "equiprog_services.studies"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'equiprog_services' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
