"""`equiprog serve`, and the coordinator's main loop. Of several coordinators, one leads and the others stand by."""

import signal
import sys
import time
from collections.abc import Callable

from kombu.exceptions import OperationalError
from redis import RedisError

from equiprog.errors import RunError
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import Service
from equiprog_services import evaluate, explain, preprocess, train
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.worker.app import serve_jobs
from equiprog_services.worker.child_service import ChildService
from equiprog_services.worker.logs import OutageLog, log, start_logging
from equiprog_services.worker.messages import new_id
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings
from equiprog_services.worker.work import Handler

WORKERS = {"preprocess": preprocess, "train": train, "evaluate": evaluate, "explain": explain}


def serve(
    service: Service, settings: ServiceSettings, handler: Handler = handle, idle_seconds: float | None = None
) -> int:
    """Run the service until it is told to stop or has been idle so long, and return its exit status."""
    start_logging()
    # The store must answer first. A worker that it refuses would fail every job, and one cut off would stall them.
    store, outages = settings.store(), OutageLog()
    while True:
        try:
            store.keys("active")
            break
        except StoreUnreachable as error:
            outages.note(error)
            time.sleep(settings.tick_seconds)
    if service == "coordinator":
        return _serve_coordinator(settings, handler)
    return int(WORKERS[service].serve(settings, handler, idle_seconds=idle_seconds))


def _serve_coordinator(settings: ServiceSettings, handler: Handler) -> int:
    # Reports are assembled in a process of their own, so that no study waits for another's charts.
    reporter = ChildService(serve_jobs, "coordinator", settings, handler)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        _coordinate(settings, reporter.is_alive)
    finally:
        reporter.stop()
    raise RunError("The coordinator's report worker has stopped. Start the coordinator again.")


def _coordinate(settings: ServiceSettings, keep_running: Callable[[], bool]) -> None:
    # Imported here, so that no worker loads the planner.
    from equiprog_services.coordinator.dispatch import Dispatcher

    redis_state, token, outages = RedisState(settings), new_id(), OutageLog()
    dispatcher, next_tick, started, leading = Dispatcher(settings, redis_state), 0.0, False, False
    if settings.metrics_port:
        dispatcher.metrics.serve(settings.metrics_port)
    while keep_running():
        try:
            if time.monotonic() >= next_tick:
                lost = dispatcher.in_flight.lost(redis_state)
                # The newest coordinator takes over, and an older one stands by until it is gone.
                leader = redis_state.claim_leadership(token, seize=not started)
                if leader != token or not leading:
                    # At the start, or Redis has lost its data. A missing lease then does not mean a dead worker.
                    leading, lost = leader in (None, token) or not started, []
                    dispatcher.reset()
                    if leading:
                        log.info("Rebuilding from the store")
                        redis_state.reset()
                started, next_tick = True, time.monotonic() + settings.tick_seconds
                settings.touch_health_file()
                if leading:
                    dispatcher.handle_events(redis_state.read_events(0))
                    dispatcher.tick(lost)
                    dispatcher.handle_events([])
                    outages.clear()
            if leading:
                dispatcher.handle_events(redis_state.read_events(max(0, next_tick - time.monotonic())))
            else:
                time.sleep(settings.tick_seconds)
        except (RedisError, OperationalError, RunError) as error:
            outages.note(error)
            time.sleep(settings.tick_seconds)
