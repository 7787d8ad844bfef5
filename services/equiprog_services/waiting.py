"""Waiting for a submitted study, with its progress on the terminal."""

import sys
import time
from contextlib import ExitStack, closing

from tqdm import tqdm

from equiprog.pipeline.progress import Progress
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.client import Client

# Each poll costs the store three requests, so there are few while the end is far off.
QUICKEST_POLL, SLOWEST_POLL = 0.1, 2.0


def wait(client: Client, study: str) -> None:
    try:
        _poll(client, study)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"The study goes on: see `equiprog status {study}`.") from None


def _poll(client: Client, study: str) -> None:
    bar, started, share = None, time.monotonic(), 0.0
    printed: list[str] = []
    with ExitStack() as stack:
        while True:
            try:
                status = client.status(study)
            except StoreUnreachable:
                notes = ["the store cannot be reached"]
            else:
                if "report" in status.stages:
                    share, train = status.share_done, status.stages.get("train")
                    bar = bar or stack.enter_context(closing(Progress(train.planned if train else 0, shown=True)))
                    bar.show({name: stage.planned - stage.done for name, stage in status.stages.items()}, share)
                if status.ended:
                    return
                notes = status.notes
            if notes and notes != printed:
                tqdm.write(f"Waiting: {'; '.join(notes)}.", sys.stderr)
            printed = notes
            waited = time.monotonic() - started
            time.sleep(min(SLOWEST_POLL, max(QUICKEST_POLL, waited * max(1 - share, 0.01) / 3)))
