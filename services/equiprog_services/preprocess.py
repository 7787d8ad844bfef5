"""The preprocess service: it reads the data into a cohort, and searches for neighbours."""

from functools import partial

from equiprog_services.worker.app import serve_jobs

serve = partial(serve_jobs, "preprocess")
