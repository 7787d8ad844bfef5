"""What trains the networks: the CPU's kernel, or the stacked trainer on a device."""

import logging
import os
import subprocess
import sys
from importlib.util import find_spec
from typing import Literal, NamedTuple, get_args

from equiprog.errors import InputError

DeviceChoice = Literal["auto", "cpu", "cuda", "stacked-cpu"]
CHOICES: tuple[DeviceChoice, ...] = get_args(DeviceChoice)
# A stack's step takes about as long for one model as for hundreds, and as long as a core takes for about this many.
NARROWEST_STACK = 16
# It runs a kernel, since torch may see a GPU that it was not built for.
PROBE = "import torch; torch.ones(1, device='cuda').add_(1).item(); print(torch.cuda.get_device_name())"
# The first line of torch's error is the cause, and the others are advice on debugging.
REPORT_CAUSE = """
import sys
sys.excepthook = lambda kind, error, _: print(str(error).strip().partition("\\n")[0] or kind.__name__)
"""
# The driver is asked, since a host that has just booted has no files in /dev yet, and WSL has one for any graphics.
COUNT = """
import ctypes, sys
driver, count = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"), ctypes.c_int()
driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
print(count.value)
"""

log = logging.getLogger("equiprog")


class Device(NamedTuple):
    """Where the stacked trainer runs."""

    name: str
    in_torch: str
    insisted: bool  # the user named it, so it is used even where it is slower

    @property
    def narrowest(self) -> int:
        """Fewer models than this are left to a core."""
        return 1 if self.insisted else NARROWEST_STACK


def find_device(choice: DeviceChoice) -> Device | None:
    """None stands for the kernel alone. Where there is no GPU, torch is not imported."""
    if choice not in CHOICES:
        raise InputError(f"The device is {choice!r}. Choose from {', '.join(CHOICES)}.")
    if choice == "stacked-cpu":
        _require_torch(f"The device `{choice}`")
        return Device(choice, "cpu", insisted=True)
    if choice == "cuda" or (choice == "auto" and _has_gpu()):
        try:
            return Device(f"cuda ({_gpu_name()})", "cuda", insisted=choice == "cuda")
        except InputError as error:
            if choice == "cuda":
                raise
            log.warning("Training on the CPU alone. %s", error)
    return None


def gpu_count() -> int:
    answer = _ask(COUNT)
    return 0 if answer.returncode else int(answer.stdout)


def _ask(program: str) -> "subprocess.CompletedProcess[str]":
    """In a process of its own: one that has used CUDA cannot fork a worker that does."""
    return subprocess.run([sys.executable, "-P", "-c", REPORT_CAUSE + program], capture_output=True, text=True)


def _has_gpu() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and gpu_count() > 0


def _require_torch(subject: str) -> None:
    if not find_spec("torch"):
        raise InputError(f"{subject} needs the `gpu` extra. In the project's folder: pip install '.[gpu]'")


def _gpu_name() -> str:
    if not _has_gpu():
        raise InputError("The device is `cuda`, but no NVIDIA GPU is visible or free here. Choose `auto` or `cpu`.")
    _require_torch("Using this machine's GPU")
    probe = _ask(PROBE)
    if probe.returncode:
        cause = probe.stdout.strip().rstrip(".") or "It gave no reason"
        raise InputError(f"Torch cannot use this machine's GPU: {cause}. See docs/gpu.md.")
    return probe.stdout.strip()
