"""Find the patient groups that a prognosis model fails, and correct for them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from equiprog.auditing.audit import audit as audit
    from equiprog.auditing.search import search as search
    from equiprog.estimators.classifier import DoublePrioritizedClassifier as DoublePrioritizedClassifier
    from equiprog.estimators.sampler import DoublePrioritizedSampler as DoublePrioritizedSampler
    from equiprog.exported.export import export as export
    from equiprog.exported.folder import load_model as load_model
    from equiprog.monitoring.monitor import monitor as monitor
    from equiprog.monitoring.validate import validate as validate
    from equiprog.pipeline.studies import run_study as run_study

__version__ = "0.2.0"

# Each is imported on first use, so that the command and the workers start at once.
_HOMES = {
    "audit": "equiprog.auditing.audit",
    "DoublePrioritizedClassifier": "equiprog.estimators.classifier",
    "DoublePrioritizedSampler": "equiprog.estimators.sampler",
    "export": "equiprog.exported.export",
    "load_model": "equiprog.exported.folder",
    "monitor": "equiprog.monitoring.monitor",
    "run_study": "equiprog.pipeline.studies",
    "search": "equiprog.auditing.search",
    "validate": "equiprog.monitoring.validate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'equiprog' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
