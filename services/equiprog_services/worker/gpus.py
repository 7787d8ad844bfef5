"""One GPU for each replica of the train service."""

import os
from pathlib import Path

import filelock

from equiprog.pipeline.devices import gpu_count
from equiprog_services.worker.logs import log

_held: list[filelock.BaseFileLock] = []


def claim_gpu(locks: Path) -> str:
    """Hide all GPUs but one that no other replica holds. The kernel frees it when the process ends, however it ends."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    for device in filter(None, listed) if "CUDA_VISIBLE_DEVICES" in os.environ else map(str, range(gpu_count())):
        lock = filelock.FileLock(locks / f"gpu-{device.replace('/', '-')}.lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            continue
        _held.append(lock)
        break
    else:
        device = ""
        log.warning("No GPU is free, so this worker has only the CPU")
    os.environ["CUDA_VISIBLE_DEVICES"] = device
    return device
