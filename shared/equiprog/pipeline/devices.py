"""What trains the networks: the CPU's kernel, or the stacked trainer on a device."""

import logging
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from equiprog.errors import InputError

Choice = Literal["auto", "cpu", "cuda", "stacked-cpu"]
CHOICES: tuple[Choice, ...] = get_args(Choice)
# A stack's step takes about as long for one model as for hundreds, and as long as a core takes for about this many.
NARROWEST_STACK = 16
# It runs a kernel, since torch may see a GPU that it was not built for.
PROBE = "import torch; torch.ones(1, device='cuda').add_(1).item(); print(torch.cuda.get_device_name())"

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


def find_device(choice: Choice) -> Device | None:
    """None stands for the kernel alone. Where there is no GPU, this costs nothing."""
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
    # WSL shows one file, however many there are.
    return len(list(Path("/dev").glob("nvidia[0-9]*"))) or int(Path("/dev/dxg").exists())


def _has_gpu() -> bool:
    return gpu_count() > 0 and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


def _require_torch(subject: str) -> None:
    if not find_spec("torch"):
        raise InputError(f"{subject} needs the `gpu` extra. In the project's folder: pip install '.[gpu]'")


def _gpu_name() -> str:
    if not _has_gpu():
        raise InputError("The device is `cuda`, but no NVIDIA GPU is visible or free here. Choose `auto` or `cpu`.")
    _require_torch("Using this machine's GPU")
    # In a process of its own: one that has used CUDA cannot fork a worker that does.
    probe = subprocess.run([sys.executable, "-P", "-c", PROBE], capture_output=True, text=True)
    if probe.returncode:
        errors = [line for line in probe.stderr.splitlines() if "Error" in line] or ["It gave no reason"]
        raise InputError(f"Torch cannot use this machine's GPU: {errors[-1].rstrip('.')}. See docs/gpu.md.")
    return probe.stdout.strip()
