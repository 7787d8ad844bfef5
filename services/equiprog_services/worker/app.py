"""Celery, which only delivers messages: it keeps no result and retries nothing."""

import os

# Celery's pool reads this as it is imported. SIGTERM then stops a job at once, instead of waiting for it.
os.environ["REMAP_SIGTERM"] = "SIGQUIT"

import socket
import time
from contextlib import suppress
from functools import cache, partial
from typing import Any

from celery import Celery, current_app, shared_task, signals
from celery.exceptions import WorkerLostError
from celery.worker import state
from pydantic import ValidationError
from redis import RedisError

from equiprog.pipeline.devices import Device
from equiprog.pipeline.jobs import WORK_VERSION, Service
from equiprog_services.worker.logs import log, start_logging
from equiprog_services.worker.messages import LONG_JOB, Heartbeat, JobMessage
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings
from equiprog_services.worker.short_jobs import ShortJobHelper
from equiprog_services.worker.work import Handler, Worker

TASK = "equiprog.work"


def celery_app(settings: ServiceSettings) -> Celery:
    app = Celery("equiprog", set_as_current=False)
    app.conf.update(
        broker_url=str(settings.redis_url),
        broker_use_ssl=settings.redis_tls or None,
        broker_transport_options={"socket_timeout": settings.lease_seconds, "socket_keepalive": True},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        worker_concurrency=1,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_lost_wait=1,
        # On macOS the job's process is spawned, and has only what it imports and what these settings carry.
        imports=[__name__],
        worker_proc_alive_timeout=60,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def send(app: Celery, queue: str, message: JobMessage, needs_helper: bool = False) -> None:
    # Celery logs `argsrepr`, and a study's settings may name patients to leave out.
    headers = {"needs_helper": needs_helper}
    app.send_task(TASK, [message.model_dump_json()], task_id=message.id, queue=queue, argsrepr="()", headers=headers)


@cache
def _worker() -> Worker:
    """Its threads and connections are made in the job's process."""
    start_logging()
    return Worker(*current_app.conf["equiprog_worker"])


@shared_task(name=TASK, bind=True)
def _work(task: Any, body: str) -> None:
    _worker().receive(str(task.request.id), body)


signals.worker_process_init.connect(lambda **_: _worker(), weak=False)
# Celery leaves logging alone once asked to.
signals.setup_logging.connect(lambda **_: None, weak=False)


def serve_jobs(
    service: Service,
    settings: ServiceSettings,
    handler: Handler,
    device: Device | None = None,
    gpu: str = "",
    idle_seconds: float | None = None,
    short: bool = False,
) -> int:
    """Run the jobs of the service's queue, one at a time, until told to stop or idle. Returns the exit status."""
    name = f"{socket.gethostname()}-{os.getpid()}"
    heartbeat = Heartbeat(
        name=name, service=service, version=WORK_VERSION, gpu=gpu, short=short, factories=settings.allowed_factories
    )
    if device:
        heartbeat = heartbeat.model_copy(update={"device": device.name, "narrowest_bundle": device.narrowest})
    app, redis_state = celery_app(settings), RedisState(settings)
    app.conf["equiprog_worker"] = settings, heartbeat, handler, device
    helper = ShortJobHelper(partial(serve_jobs, short=True), service, settings, handler)
    last_busy = time.monotonic()

    def on_job(request: Any, **_: Any) -> None:
        nonlocal last_busy
        last_busy = time.monotonic()
        is_long = time.time() - (request.time_start or time.time()) > LONG_JOB
        helper.follow(long_job=not short and bool(is_long or request.request_dict.get("needs_helper")))

    def look_around() -> None:
        nonlocal last_busy
        for request in list(state.active_requests):
            on_job(request)
        helper.follow(long_job=False)
        if idle_seconds is not None and time.monotonic() - last_busy > idle_seconds and state.should_stop is None:
            log.info("Stopping, after %g s without a job", idle_seconds)
            state.should_stop = 0  # type: ignore[assignment]  # the exit status

    def on_ready(sender: Any, **_: Any) -> None:
        nonlocal last_busy
        last_busy = time.monotonic()
        sender.controller.timer.call_repeatedly(settings.tick_seconds, look_around)

    signals.task_received.connect(on_job, weak=False)
    signals.worker_ready.connect(on_ready, weak=False)
    signals.task_failure.connect(partial(_end_lease_of_dead_job, redis_state), weak=False)
    jobs = f"short {service} jobs" if short else f"{service} jobs"
    log.info("Serving %s on %s as %s, version %s", jobs, heartbeat.device, heartbeat.name, WORK_VERSION)
    options = {"quiet": True, "without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    consumer = app.Worker(hostname=heartbeat.name, queues=[redis_state.queue_name(heartbeat.queue)], **options)
    try:
        consumer.start()
    finally:
        helper.stop()
        with suppress(RedisError):
            redis_state.remove_worker(heartbeat.name)
    return int(consumer.exitcode or 0)


def _end_lease_of_dead_job(redis_state: RedisState, exception: Exception, args: list[str], **_: Any) -> None:
    """The coordinator then counts the death at its next tick. A process that ended itself has left an outcome."""
    with suppress(ValidationError, RedisError):
        delivery = JobMessage.model_validate_json(args[0]).delivery()
        if isinstance(exception, WorkerLostError) and not redis_state.unfinished_outcome(delivery):
            redis_state.end_lease(delivery)
