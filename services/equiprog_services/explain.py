"""The explain service: it measures the importance of variables."""

from functools import partial

from equiprog_services.worker.app import serve_jobs

serve = partial(serve_jobs, "explain")
