"""The commands that need Redis and MinIO."""

import argparse
import json
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from equiprog.config.study import Study
from equiprog.pipeline.results_folder import ResultsFolder, print_summary
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.coordinator.client import Client
from equiprog_services.worker.settings import ServiceSettings

# Each look costs the store three requests, so there are few while the end is far off.
QUICKEST_POLL, SLOWEST_POLL = 0.1, 2.0
BAR_STEPS = 100_000


def _client() -> Client:
    return Client(ServiceSettings.from_environment())


def serve(options: argparse.Namespace) -> None:
    from equiprog_services.coordinator import serve as services

    sys.exit(services.serve(options.service, ServiceSettings.from_environment()))


def submit(study: Study, wait: bool, out: Path | None) -> None:
    client = _client()
    if out:
        ResultsFolder(out).check()
    study_id = client.submit(study)
    print(study_id, flush=True)
    if not (wait or out):
        for note in client.status(study_id).notes:
            print(f"equiprog: {note}", file=sys.stderr)
        return
    try:
        _wait(client, study_id)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"The study goes on: see `equiprog status {study_id}`.") from None
    if out:
        print_summary(client.fetch(study_id, out), out)
    else:
        client.results(study_id)


def _wait(client: Client, study: str) -> None:
    # Here, so that `status` starts sooner.
    from tqdm import tqdm

    from equiprog.pipeline.progress import Progress

    bar, started, share = None, time.monotonic(), 0.0
    said: list[str] = []
    with ExitStack() as stack:
        while True:
            try:
                status = client.status(study)
            except StoreUnreachable:
                notes = ["the store cannot be reached"]
            else:
                if train := status.stages.get("train"):
                    share = status.share_trained
                    bar = bar or stack.enter_context(closing(Progress(train.planned, BAR_STEPS, shown=True)))
                    bar.show(train.planned - train.done, round(BAR_STEPS * (1 - share)))
                if status.ended:
                    return
                notes = status.notes
            if notes and notes != said:
                tqdm.write(f"Waiting: {'; '.join(notes)}.", sys.stderr)
            said = notes
            waited = time.monotonic() - started
            time.sleep(min(SLOWEST_POLL, max(QUICKEST_POLL, waited * max(1 - share, 0.01) / 3)))


def status(options: argparse.Namespace) -> None:
    client = _client()
    statuses = [client.status(options.id)] if options.id else client.statuses()
    if options.json:
        shown = [each.model_dump(mode="json") for each in statuses]
        print(json.dumps(shown[0] if options.id else shown, indent=2))
        return
    for each in statuses:
        print(each.headline(), *(each.stage_lines() if options.id else ()), *each.failure_lines(), sep="\n")
    if not statuses:
        print("No study has been submitted.")


def fetch(options: argparse.Namespace) -> None:
    print_summary(_client().fetch(options.id, options.out), options.out)


def cancel(options: argparse.Namespace) -> None:
    state = _client().cancel(options.id).state
    if state == "cancelled":
        print(f"Study {options.id} is cancelled. Its finished models are kept, and are reused if you submit it again.")
    else:
        print(f"Study {options.id} had already ended: its state is {state}.")


def delete(options: argparse.Namespace) -> None:
    if others := _client().delete(options.id):
        print(f"Study {options.id} is deleted. Its patient data stays, since it is also used by {', '.join(others)}.")
    else:
        print(f"Study {options.id} and its patient data are deleted.")


def workers(options: argparse.Namespace) -> None:
    running = _client().workers()
    if options.json:
        print(json.dumps([worker.model_dump() for worker in running], indent=2))
        return
    for worker in running:
        device = f"  on {worker.device}" * (worker.service == "train") + f"  holds GPU {worker.gpu}" * bool(worker.gpu)
        print(f"{worker.service:12} {worker.name}  version {worker.version}{device}  {worker.doing or 'idle'}")
    if not running:
        print("No worker is running.")
