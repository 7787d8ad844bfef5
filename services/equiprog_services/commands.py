"""The commands that need Redis and MinIO. Their options are in `equiprog.cli.services`."""

import json
import signal
import sys
from argparse import Namespace

from equiprog.cli.options import read_study
from equiprog.errors import InputError, RunError
from equiprog.pipeline.results_folder import ResultsFolder, print_summary
from equiprog_services.client import Client
from equiprog_services.worker.settings import ServiceSettings


def serve(options: Namespace) -> None:
    # Celery cannot stop a job there, and so could neither cancel one nor hand it back.
    if not hasattr(signal, "SIGQUIT"):
        raise RunError(
            "The services cannot run on Windows itself. Start them with Docker Desktop or in WSL: "
            "see docs/deployment.md. `run`, `submit` and the other commands work here."
        )
    if options.service == "coordinator" and options.exit_when_idle is not None:
        raise InputError("`--exit-when-idle` is for workers. The coordinator must stay, to see new studies.")
    from equiprog_services.coordinator.serve import serve

    sys.exit(serve(options.service, ServiceSettings.from_environment(), idle_seconds=options.exit_when_idle))


def submit(options: Namespace) -> None:
    study, client, out = read_study(options), Client(), options.out
    if out:
        ResultsFolder(out).check()
    study_id = client.submit(study)
    print(study_id, flush=True)
    if not (options.wait or out):
        for note in client.status(study_id).notes:
            print(f"equiprog: {note}", file=sys.stderr)
        return
    from equiprog_services.waiting import wait  # here, so that `status` starts sooner

    wait(client, study_id)
    if out:
        print_summary(client.fetch(study_id, out), out)
    else:
        client.results(study_id)


def status(options: Namespace) -> None:
    client = Client()
    statuses = [client.status(options.id)] if options.id else client.statuses()
    if options.json:
        shown = [study.model_dump(mode="json") for study in statuses]
        print(json.dumps(shown[0] if options.id else shown, indent=2))
        return
    for study in statuses:
        print(study.headline(), *(study.stage_lines() if options.id else ()), *study.failure_lines(), sep="\n")
    if not statuses:
        print("No study has been submitted.")


def fetch(options: Namespace) -> None:
    print_summary(Client().fetch(options.id, options.out), options.out)


def cancel(options: Namespace) -> None:
    state = Client().cancel(options.id).state
    if state == "cancelled":
        print(f"Study {options.id} is cancelled. Its finished models are kept, and are reused if you submit it again.")
    else:
        print(f"Study {options.id} had already ended: its state is {state}.")


def delete(options: Namespace) -> None:
    if others := Client().delete(options.id):
        print(f"Study {options.id} is deleted. Its patient data stays, since it is also used by {', '.join(others)}.")
    else:
        print(f"Study {options.id} and its patient data are deleted.")


def workers(options: Namespace) -> None:
    running = Client().workers()
    if options.json:
        print(json.dumps([worker.model_dump() for worker in running], indent=2))
        return
    for worker in running:
        device = f"  on {worker.device}" if worker.service == "train" else ""
        gpu = f"  holds GPU {worker.gpu}" if worker.gpu else ""
        print(f"{worker.service:12} {worker.name}  version {worker.version}{device}{gpu}  {worker.doing or 'idle'}")
    if not running:
        print("No worker is running.")
