"""The train service: it trains models. Each replica may claim one GPU."""

import os
from contextlib import suppress
from pathlib import Path

import filelock

from equiprog.pipeline.devices import find_device, gpu_count
from equiprog_services.worker.app import serve_jobs
from equiprog_services.worker.logs import log
from equiprog_services.worker.settings import ServiceSettings
from equiprog_services.worker.work import Handler

# A lock is released when it is garbage-collected, or when the process ends, however it ends.
_gpu_locks: list[filelock.BaseFileLock] = []


def serve(settings: ServiceSettings, handler: Handler, idle_seconds: float | None = None) -> int:
    gpu = ""
    if settings.gpu_locks and settings.device in ("auto", "cuda"):
        gpu = os.environ["CUDA_VISIBLE_DEVICES"] = _claim_gpu(settings.gpu_locks)
    return serve_jobs("train", settings, handler, find_device(settings.device), gpu, idle_seconds=idle_seconds)


def _claim_gpu(locks: Path) -> str:
    """The first visible GPU that no other replica holds, or "" if there is none."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpu_count()))))
    for gpu in filter(None, visible.split(",")):
        lock = filelock.FileLock(locks / f"gpu-{gpu.replace('/', '-')}.lock", blocking=False)
        with suppress(filelock.Timeout):
            lock.acquire()
            _gpu_locks.append(lock)
            return gpu
    log.warning("No GPU is free, so this worker has only the CPU")
    return ""
