"""`equiprog serve`."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from kombu.exceptions import OperationalError
from redis import RedisError

from equiprog.errors import RunError
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import Service
from equiprog.pipeline.watchdog import exit_with_parent
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.worker.app import serve_jobs
from equiprog_services.worker.logs import Outages, log, start_logging
from equiprog_services.worker.messages import new_id
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings
from equiprog_services.worker.work import Handler


def serve(service: Service, settings: ServiceSettings, handler: Handler = handle) -> int:
    start_logging()
    _wait_for_store(settings)
    if service != "coordinator":
        return serve_jobs(service, settings, handler)
    # Reports are assembled in a process of their own, so that no study waits for another's charts.
    context = multiprocessing.get_context("spawn")
    child_pipe, parent_pipe = context.Pipe(duplex=False)
    reporter = context.Process(target=_serve_reports, args=(child_pipe, settings, handler))
    reporter.start()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        _coordinate(settings, reporter.is_alive)
    finally:
        reporter.terminate()
        reporter.join(settings.heartbeat_seconds)
        parent_pipe.close()
    raise RunError("The coordinator's report worker has stopped. Start the coordinator again.")


def _wait_for_store(settings: ServiceSettings) -> None:
    """A worker that the store refuses would fail every study's jobs, and one that cannot reach it would sit on them."""
    store, outages = settings.store(), Outages()
    while True:
        try:
            store.keys("active")
            return
        except StoreUnreachable as error:
            outages.note(error)
            time.sleep(settings.tick_seconds)


def _serve_reports(parent_pipe: Connection, settings: ServiceSettings, handler: Handler) -> None:
    exit_with_parent(parent_pipe)
    start_logging()
    serve_jobs("coordinator", settings.model_copy(update={"health_file": None}), handler)


def _coordinate(settings: ServiceSettings, go_on: Callable[[], bool]) -> None:
    from equiprog_services.coordinator.dispatch import Dispatcher

    board, token, outages = RedisState(settings), new_id(), Outages()
    dispatcher, next_tick, started, leading = Dispatcher(settings, board), 0.0, False, False
    while go_on():
        try:
            if time.monotonic() >= next_tick:
                lost = dispatcher.find_lost()
                # The newest coordinator takes over, and an older one stands by until it is gone.
                leader = board.lead(token, seize=not started)
                if leader != token or not leading:
                    # At the start, or Redis has lost its memory: a missing lease then says nothing of a worker.
                    leading, lost = leader in (None, token) or not started, []
                    dispatcher.forget()
                    if leading:
                        log.info("Rebuilding from the store")
                        board.start_afresh()
                started, next_tick = True, time.monotonic() + settings.tick_seconds
                settings.show_health()
                if leading:
                    dispatcher.hear(board.news(0))
                    dispatcher.tick(lost)
                    dispatcher.hear([])
                    outages.clear()
            if leading:
                dispatcher.hear(board.news(max(0, next_tick - time.monotonic())))
            else:
                time.sleep(settings.tick_seconds)
        except (RedisError, OperationalError, RunError) as error:
            outages.note(error)
            time.sleep(settings.tick_seconds)
