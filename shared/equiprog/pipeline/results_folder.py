"""The folder that `--out` names."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import filelock

from equiprog.errors import InputError, listing
from equiprog.files import allowing_long_names, close_to_others
from equiprog.pipeline.jobs import ReportJob, cohort_key
from equiprog.report.files import FIGURE_FILE, FIGURES, FILE_NAMES, JOB, LATER_NAMES, PRIVATE
from equiprog.store import records
from equiprog.store.directory import PARTIAL, DirectoryStore

RECORD = "run.json"
# What a study of 0.1.0 shared. A file there with any later name is the user's.
FIRST_RELEASE_FILES = "report.html", "metrics.csv", "selection.csv", "disparity.csv", "verdicts.csv", "importance.csv"


class ResultsFolder:
    """Held by one run at a time. Files that equiprog did not write are never touched."""

    def __init__(self, path: Path, for_alarms: bool = False) -> None:
        self._path, self._for_alarms = path, for_alarms
        self._private = path / PRIVATE
        self._lock = filelock.FileLock(self._private / ".lock", blocking=False)
        self.store = allowing_long_names(self._private / "store")
        self._staging = self.store / "staging"
        self._listing = self._staging / "files"

    def __enter__(self) -> Self:
        try:
            self._made = [folder for folder in (self._private, self._path) if not folder.exists()]
            # Reading the record refuses a newer format. Earlier alarms could not be made again.
            if "monitor" in self.record() and not self._for_alarms:
                raise InputError(f"{self._path} holds the alarms of `monitor`. Choose another `--out`.")
            self._refuse_foreign_files()
            self._path.mkdir(parents=True, exist_ok=True)
            self._private.mkdir(mode=0o700, exist_ok=True)
            self._acquire()
            close_to_others(self._private)
            # A killed run leaves its unfinished writes, and one of 0.1.0 its copy of the data file.
            for path in (*self.store.glob(f"{PARTIAL}/*"), *self.store.glob("data/*/source")):
                path.unlink()
        except OSError as error:
            self._lock.release()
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

    @contextmanager
    def reading(self) -> Iterator[Self]:
        """Keeps runs out, and changes nothing. A read-only folder cannot be locked, and is read all the same."""
        with suppress(OSError):
            self._acquire()
        try:
            yield self
        finally:
            self._lock.release()

    def job(self) -> ReportJob:
        """Of the study whose results it holds."""
        try:
            self.record()
            return records.parse(ReportJob, (self._path / JOB).read_bytes(), str(self._path / JOB))
        except OSError:
            raise InputError(
                f"{self._path} is not a results folder with its {PRIVATE}/. Run or fetch the study."
            ) from None
        except records.DamagedRecord as error:
            raise InputError(f"{error} Run or fetch the study again.") from None

    def finished_job(self) -> ReportJob:
        """As `job`, if the folder still holds all that the study made."""
        job = self.job()
        if not all(map(DirectoryStore(self.store).has, [cohort_key(job.cohort), *job.needs])):
            raise InputError(f"{self._private} no longer holds the study's store. Run or fetch the study again.")
        return job

    def record(self) -> dict[str, Any]:
        """The fields of `run.json`; none if it is absent or damaged, since a run writes it anew."""
        with suppress(records.DamagedRecord):
            if (record := self._path / RECORD).is_file():
                return records.verified(record.read_bytes(), f"The results folder {self._path}")[0]
        return {}

    def _acquire(self) -> None:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self._path}. Wait for it, or choose another `--out`."
            ) from None

    def _remove_if_new(self) -> None:
        if self._made:
            Path(self._lock.lock_file).unlink(missing_ok=True)
            for path in (*sorted(self.store.rglob("*"), reverse=True), self.store, *self._made):
                with suppress(OSError):
                    if path.is_dir():
                        path.rmdir()
                    else:
                        path.unlink()

    def _has_our_record(self) -> bool:
        record = self._path / RECORD
        return record.is_file() and b'"equiprog":' in record.read_bytes()

    def _refuse_foreign_files(self) -> None:
        if not ((self.store / "data").is_dir() or self._staging.is_dir() or self._has_our_record()):
            self._refuse_replacing([RECORD, *FILE_NAMES, f"{PRIVATE}/store"])

    def _refuse_replacing(self, names: Iterable[str]) -> None:
        if taken := [name for name in names if (self._path / name).exists()]:
            raise InputError(
                f"{self._path} holds {listing(taken)}, which equiprog did not write and would replace. "
                "Move them, or choose another `--out`."
            )

    def _written(self) -> list[str]:
        """The files of the last run, the shareable ones first."""
        ours = *FILE_NAMES, *LATER_NAMES
        if listed := self.record().get("files") or self._half_published():
            known = [name for name in listed if name in ours or FIGURE_FILE.fullmatch(str(name))]
            return sorted(known, key=lambda name: name.startswith(f"{PRIVATE}/"))
        # 0.1.0 listed none, and its run may have been killed. But every shareable file has a namesake in `private/`.
        written = [name for name in ours if (self._private / Path(name).name).exists()]
        if not written and self._has_our_record():
            written = list(FIRST_RELEASE_FILES)
        return [*self._linked_figures(written), *written]

    def _linked_figures(self, written: list[str]) -> Iterator[str]:
        """Where `run.json` is lost or damaged, each report still names its own charts."""
        for folder in "", f"{PRIVATE}/":
            name = f"{folder}report.html"
            if name in written and (self._path / name).is_file():
                links = re.findall(r'<a href="([^"]+)"', (self._path / name).read_text("utf-8", "replace"))
                yield from (folder + link for link in links if FIGURE_FILE.fullmatch(folder + link))

    def _half_published(self) -> list[str]:
        """The old and the new files of a run that was killed while it replaced the one with the other."""
        return self._listing.read_text(encoding="utf-8").splitlines() if self._listing.is_file() else []

    def publish(self, files: dict[str, bytes], record: bytes) -> None:
        """Old files all go before a new one comes, and `run.json` goes first and comes last.

        So a folder is never a mixture of two runs, and it is whole whenever it has a `run.json`.
        """
        self._made = []  # a refusal from here on keeps the trained models
        old, new = self._written(), sorted(files, key=lambda name: (not name.startswith(f"{PRIVATE}/"), name))
        self._refuse_replacing(name for name in new if name not in old)
        self._refuse_replacing(name for name in (FIGURES, f"{PRIVATE}/{FIGURES}") if not (self._path / name).is_dir())
        contents = files | {RECORD: records.dump(json.loads(record) | {"files": new}, indent=2) + b"\n"}
        self._staging.mkdir(parents=True, exist_ok=True)
        drafts = {name: self._staging / str(position) for position, name in enumerate([*new, RECORD])}
        for name, draft in drafts.items():
            draft.write_bytes(contents[name])
        self._listing.with_suffix(".new").write_text("\n".join([*old, *new]), encoding="utf-8")
        self._listing.with_suffix(".new").replace(self._listing)
        for name in (RECORD, *old):
            (self._path / name).unlink(missing_ok=True)
        for name, draft in drafts.items():
            (self._path / name).parent.mkdir(exist_ok=True)
            draft.replace(self._path / name)
        shutil.rmtree(self._staging)
        with suppress(OSError):
            self.store.rmdir()


def print_summary(summary: list[str], out: Path) -> None:
    shareable, private = out / "report.html", out / PRIVATE / "report.html"
    brief = [f"One page for the committee: {out / 'brief.html'}"] if (out / "brief.html").exists() else []
    print(
        *summary, "", f"Report to share: {shareable}", *brief, f"Private report, with small groups: {private}", sep="\n"
    )
