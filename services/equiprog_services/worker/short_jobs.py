"""While a worker has a long job, a helper takes other studies' short ones.

One network or one evaluation of a million rows takes longer than a whole small study, and cannot be cut.
"""

import time
from functools import partial

from equiprog.pipeline.jobs import Service
from equiprog_services.worker.child_service import ChildService, Serve
from equiprog_services.worker.settings import ServiceSettings
from equiprog_services.worker.work import Handler

# How many leases the helper stays after the last long job.
HELPER_LIFE = 2


class ShortJobHelper:
    def __init__(self, serve: Serve, service: Service, settings: ServiceSettings, handler: Handler) -> None:
        self._start = partial(ChildService, serve, service, settings, handler)
        self._life_seconds = HELPER_LIFE * settings.lease_seconds
        self._child: ChildService | None = None
        self._wanted_until: float | None = None

    def follow(self, long_job: bool) -> None:
        """Call this often. It does not wait, since the worker's event loop calls it."""
        if long_job:
            self._wanted_until = time.monotonic() + self._life_seconds
            if not (self._child and self._child.is_alive()):
                self._child = self._start()
        elif self._child and self._wanted_until and time.monotonic() > self._wanted_until:
            self._wanted_until = None
            self._child.terminate()

    def stop(self) -> None:
        if self._child:
            self._child.stop()
