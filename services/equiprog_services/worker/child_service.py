"""A worker in a process of its own, which ends with the service that started it."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection

from equiprog.pipeline.jobs import Service
from equiprog.pipeline.pool import exit_with_parent
from equiprog_services.worker.logs import start_logging
from equiprog_services.worker.settings import ServiceSettings
from equiprog_services.worker.work import Handler

Serve = Callable[[Service, ServiceSettings, Handler], int]


class ChildService:
    def __init__(self, serve: Serve, service: Service, settings: ServiceSettings, handler: Handler) -> None:
        context = multiprocessing.get_context("spawn")
        child_pipe, self._parent_pipe = context.Pipe(duplex=False)
        # The health check is of the parent.
        arguments = child_pipe, serve, service, settings.model_copy(update={"health_file": None}), handler
        self._process, self._wait_seconds = context.Process(target=_run, args=arguments), settings.heartbeat_seconds
        self._process.start()
        self.is_alive, self.terminate = self._process.is_alive, self._process.terminate

    def stop(self) -> None:
        """It hands back its job, if it has one."""
        self.terminate()
        self._process.join(self._wait_seconds)
        self._parent_pipe.close()


def _run(parent_pipe: Connection, serve: Serve, service: Service, settings: ServiceSettings, handler: Handler) -> None:
    exit_with_parent(parent_pipe)
    start_logging()
    serve(service, settings, handler)
