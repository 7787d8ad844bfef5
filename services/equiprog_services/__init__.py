"""The services, which run the library's jobs on Celery, Redis and MinIO."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from equiprog.pipeline.studies import run_study as run_study

__all__ = ["run_study"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command and the workers start at once.
    if name != "run_study":
        raise AttributeError(f"module 'equiprog_services' has no attribute {name!r}")
    from equiprog.pipeline.studies import run_study

    return run_study
