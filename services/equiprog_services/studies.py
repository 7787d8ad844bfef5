"""A study on the services, from Python."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from equiprog.pipeline.devices import DeviceChoice
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.studies import StudyOutput, study_and_data
from equiprog_services.client import Client
from equiprog_services.waiting import wait


def submit_study(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    data: Any = None,
    workers: int = 1,
    device: DeviceChoice = "auto",
) -> StudyOutput:
    """Run a study on the services that the environment names, wait for it, and write its results folder.

    It takes the arguments of `equiprog.run_study`, and returns the same. `workers` and `device` have no effect, since
    the services have their own. An interrupt stops only the waiting. A study that fails raises `RunError`.
    """
    checked, content = study_and_data(study, data)
    client = Client()
    ResultsFolder(Path(out)).check()
    study_id = client.submit(checked, content())
    wait(client, study_id)
    return StudyOutput(Path(out), client.fetch(study_id, Path(out)))
