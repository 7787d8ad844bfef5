"""The folder that `--out` names."""

import shutil
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import filelock

from equiprog.errors import InputError, listing
from equiprog.report.files import FILE_NAMES, PRIVATE
from equiprog.store.artifacts import refuse_newer

RECORD = "run.json"


class ResultsFolder:
    """Held by one run at a time. Files that equiprog did not write are never touched."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._private = path / PRIVATE
        self._lock = filelock.FileLock(self._private / ".lock", blocking=False)
        self.store = self._private / "store"
        self._staging = self.store / "staging"

    def __enter__(self) -> Self:
        try:
            self._made = [folder for folder in (self._private, self._path) if not folder.exists()]
            self.check_format()
            self._refuse_foreign_files()
            self._path.mkdir(parents=True, exist_ok=True)
            self._private.mkdir(mode=0o700, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self._path}. Wait for it, or choose another `--out`."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {self._path}: {error.strerror}. Choose another `--out`.") from None
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._lock.release()
        if isinstance(error, InputError):
            # A refused study leaves nothing behind.
            self._remove_if_new()

    def check(self) -> None:
        """Refuse now what would be refused once the results are there."""
        with self:
            pass
        self._remove_if_new()

    def check_format(self) -> None:
        if (record := self._path / RECORD).is_file():
            refuse_newer(record.read_bytes(), f"The results folder {self._path}")

    def _remove_if_new(self) -> None:
        if self._made:
            Path(self._lock.lock_file).unlink(missing_ok=True)
            for path in (*sorted(self.store.rglob("*"), reverse=True), self.store, *self._made):
                with suppress(OSError):
                    path.rmdir() if path.is_dir() else path.unlink()

    def _refuse_foreign_files(self) -> None:
        record = self._path / RECORD
        begun = (self.store / "data").is_dir() or self._staging.is_dir()
        if begun or (record.is_file() and b'"equiprog":' in record.read_bytes()):
            return
        if taken := [name for name in (RECORD, *FILE_NAMES, f"{PRIVATE}/store") if (self._path / name).exists()]:
            raise InputError(
                f"{self._path} holds {listing(taken)}, which equiprog did not write and would replace. "
                "Move them, or choose another `--out`."
            )

    def publish(self, files: dict[str, bytes], record: bytes) -> None:
        """Old files all go before a new one comes, and `run.json` goes first and comes last.

        So a folder is never a mixture of two runs, and it is whole whenever it has a `run.json`.
        """
        self._staging.mkdir(parents=True, exist_ok=True)
        drafts = {}
        for position, (name, content) in enumerate([*files.items(), (RECORD, record)]):
            drafts[name] = self._staging / str(position)
            drafts[name].write_bytes(content)
        for name in (RECORD, *FILE_NAMES):
            (self._path / name).unlink(missing_ok=True)
        for name, draft in drafts.items():
            draft.replace(self._path / name)
        shutil.rmtree(self._staging)
        with suppress(OSError):
            self.store.rmdir()


def print_summary(summary: list[str], out: Path) -> None:
    shareable, private = out / "report.html", out / PRIVATE / "report.html"
    print(*summary, "", f"Report to share: {shareable}", f"Private report, with small groups: {private}", sep="\n")
