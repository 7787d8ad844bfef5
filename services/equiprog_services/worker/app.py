"""Celery, which only delivers messages: it keeps no result and retries nothing."""

import os

# Celery's pool reads this as it is imported. SIGTERM then stops a job at once, instead of waiting for it.
os.environ["REMAP_SIGTERM"] = "SIGQUIT"

import socket
from contextlib import suppress
from functools import cache

from celery import Celery, signals
from redis import RedisError

from equiprog.pipeline.devices import Device
from equiprog.pipeline.jobs import WORK_VERSION, Service
from equiprog_services.worker.logs import log
from equiprog_services.worker.messages import Heartbeat, JobMessage
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings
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
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def send(app: Celery, queue: str, message: JobMessage) -> None:
    # Celery logs `argsrepr`, and a study's settings may name patients to leave out.
    app.send_task(TASK, [message.model_dump_json()], task_id=message.id, queue=queue, argsrepr="()")


def serve_jobs(
    service: Service, settings: ServiceSettings, handler: Handler, device: Device | None = None, gpu: str = ""
) -> int:
    """Run the jobs of the service's queue, one at a time, until told to stop. Returns the exit status."""
    heartbeat = Heartbeat(name=f"{socket.gethostname()}-{os.getpid()}", service=service, version=WORK_VERSION, gpu=gpu)
    if device:
        heartbeat = heartbeat.model_copy(update={"device": device.name, "narrowest_bundle": device.narrowest})
    app, redis_state = celery_app(settings), RedisState(settings)

    @cache
    def worker() -> Worker:
        return Worker(settings, heartbeat, handler, device)

    @app.task(name=TASK)
    def work(body: str) -> None:
        worker().receive(str(work.request.id), body)

    # The worker's threads and connections are made after the fork. Celery leaves logging alone once asked to.
    signals.worker_process_init.connect(lambda **_: worker(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)
    log.info("Serving %s jobs on %s as %s, version %s", service, heartbeat.device, heartbeat.name, WORK_VERSION)
    options = {"quiet": True, "without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    consumer = app.Worker(hostname=heartbeat.name, queues=[redis_state.queue_name(heartbeat.queue)], **options)
    try:
        consumer.start()
    finally:
        with suppress(RedisError):
            redis_state.remove_worker(heartbeat.name)
    return int(consumer.exitcode or 0)
