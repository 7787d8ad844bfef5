"""Uploads whose `submit` was killed, or lost its connection, before it could start the study or clean up."""

import time
from contextlib import suppress

from equiprog.errors import RunError
from equiprog_services.worker.ledger import Ending, Ledger
from equiprog_services.worker.logs import log
from equiprog_services.worker.redis_state import RedisState

CUT_SHORT = "its upload was cut short"


class UploadWatch:
    def __init__(self, ledger: Ledger, redis_state: RedisState, lease_seconds: float) -> None:
        self._ledger, self._redis, self._lease_seconds = ledger, redis_state, lease_seconds
        self._silent: set[str] = set()
        self._next_look = 0.0

    def cancel_abandoned(self) -> None:
        """That removes their files. One must be silent twice, a lease apart, since Redis may have lost its data."""
        if time.monotonic() < self._next_look:
            return
        silent = {study for study in self._ledger.uploading() if not self._redis.is_uploading(study)}
        for study in silent & self._silent:
            # The next look tries again, and `status` names a record that cannot be read.
            with suppress(RunError):
                if submission := self._ledger.submission(study):
                    status = submission.status("cancelled").model_copy(update={"notes": [CUT_SHORT]})
                    self._ledger.end(study, Ending(status=status))
                    log.info("study=%s is cancelled: %s", study, CUT_SHORT)
        self._silent, self._next_look = silent, time.monotonic() + self._lease_seconds
