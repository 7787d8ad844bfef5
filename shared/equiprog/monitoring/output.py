"""The folder that `validate` or `monitor` writes."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from equiprog import __version__
from equiprog.errors import InputError
from equiprog.exported.folder import MANIFEST
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.run_record import FORMAT_VERSION


@contextmanager
def results_folder(out: str | PathLike[str] | None, command: str) -> Iterator[ResultsFolder | None]:
    """It may hold the same command's earlier results, and nothing else of equiprog's."""
    if out is None:
        yield None
        return
    with ResultsFolder(Path(out), for_alarms=command == "monitor") as folder:
        record = folder.record()
        if (record and command not in record) or (folder.store / "data").is_dir() or Path(out, MANIFEST).exists():
            raise InputError(
                f"{out} holds a model or other results, and not those of `{command}`. Choose another `--out`."
            )
        yield folder


def publish(folder: ResultsFolder, files: dict[str, bytes], checksum: str, fields: Mapping[str, Any]) -> None:
    record = {"format_version": FORMAT_VERSION, **fields, "data_sha256": checksum}
    folder.publish(files, json.dumps(record | {"versions": {"equiprog": __version__}}).encode())
