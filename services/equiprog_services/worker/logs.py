"""The services' log, and how a failure is described without quoting data."""

import logging
import traceback
from pathlib import Path

from equiprog.errors import InputError, RunError

log = logging.getLogger("equiprog")


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    log.setLevel(logging.INFO)
    # Its warnings quote signed addresses.
    logging.getLogger("urllib3").setLevel(logging.ERROR)


def log_failure(subject: object, error: Exception) -> str:
    """Log where it happened, and return its cause.

    A library's message may quote a patient's values, and ours may name a column's categories. So the log has
    neither, and the cause, which only the store's users can read, has only ours and the operating system's.
    """
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, InputError):
        log.error("%s failed on its input; `equiprog status` has the cause", subject)
        return str(error)
    if isinstance(error, RunError):
        log.error("%s failed: %s", subject, error)
        return str(error)
    last = frames[-1]
    what = str(error) if isinstance(error, OSError) and error.errno else type(error).__name__
    cause = f"{what}, in {last.name} ({'/'.join(Path(last.filename).parts[-3:])}, line {last.lineno})."
    log.error("%s failed: %s\n%s", subject, cause, "".join(frames.format()).rstrip())
    return cause


class OutageLog:
    """Logs a server's absence once, and not at every try."""

    def __init__(self) -> None:
        self._ongoing = False

    def note(self, error: Exception) -> None:
        if not self._ongoing:
            log.warning("Waiting for a server: %s", error)
        self._ongoing = True

    def clear(self) -> None:
        if self._ongoing:
            log.info("The servers answer again")
        self._ongoing = False
