"""The evaluate service: it chooses among the trained models, and tests them."""

from functools import partial

from equiprog_services.worker.app import serve_jobs

serve = partial(serve_jobs, "evaluate")
