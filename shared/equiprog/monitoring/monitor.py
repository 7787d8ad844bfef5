"""`monitor`: a model in use against its baseline, period by period and group by group."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
from tqdm import tqdm

from equiprog.errors import InputError, advising_options, errors_in
from equiprog.exported.model import Model
from equiprog.files import replace_files
from equiprog.monitoring import monitor_tables
from equiprog.monitoring.alarms import Alarm, AlarmRecord, with_earlier
from equiprog.monitoring.disclosed import DisclosedMonitoring
from equiprog.monitoring.later_data import title_of
from equiprog.monitoring.monitor_page import MonitorPage
from equiprog.monitoring.options import MonitorOptions
from equiprog.monitoring.output import publish, results_folder
from equiprog.monitoring.reference import Reference
from equiprog.monitoring.watching import Monitored, watch
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.report.drawing import Chart, figure_files
from equiprog.report.files import PRIVATE
from equiprog.report.notebook import Displayed
from equiprog.report.terms import Terms
from equiprog.spreadsheets import to_csv
from equiprog.store import records

# In the folder's store, which publishing leaves alone, so that a run that is killed loses no alarm.
ALARMS = "alarms.json"
QUIET_SECONDS = 2


@dataclass(frozen=True, repr=False)
class MonitoringOutput(Displayed):
    """What `monitor` found. Its tables withhold nothing, like those in the folder's `private/`."""

    _reference: Reference
    _found: Monitored
    earlier: Sequence[Alarm]
    new: Sequence[Alarm]
    _title: str
    checksum: str

    @property
    def new_alarm(self) -> bool:
        """Whether there is one that the last run into the same folder did not have."""
        return bool(self.new)

    @property
    def alarms(self) -> pl.DataFrame:
        return monitor_tables.alarms(self._private.disclosed)

    @property
    def periods(self) -> pl.DataFrame:
        return monitor_tables.periods(self._private.disclosed)

    @property
    def control_charts(self) -> pl.DataFrame:
        return monitor_tables.charts(self._private.disclosed)

    @property
    def summary(self) -> list[str]:
        """It can be shared."""
        return self._shareable.summary

    @property
    def record(self) -> dict[str, Any]:
        """What `run.json` says."""
        labels, judged = self._found.periods.labels, self._private.disclosed.judged
        return {
            "new_alarm": self.new_alarm,
            "new_alarms": len(self.new),
            "alarms": len(self.earlier) + len(self.new),
            "last_period": labels[-1],
            "last_period_judged": max(compress(labels, judged), default=None),
            "data": self._title,
        }

    def report(self, private: bool = False) -> str:
        """The page, as HTML."""
        return (self._private if private else self._shareable).html()

    def files(self) -> dict[str, bytes]:
        """Those of its results folder, by name."""
        files: dict[str, bytes] = {}
        for folder, page in ("", self._shareable), (f"{PRIVATE}/", self._private):
            files |= {f"{folder}report.html": page.html().encode(), f"{folder}brief.html": page.html(True).encode()}
            files |= figure_files(page.charts.values(), folder)
            files |= {folder + name: to_csv(table(page.disclosed)) for name, table in monitor_tables.FILES.items()}
        return files

    @cached_property
    def _shareable(self) -> MonitorPage:
        return self._page(private=False)

    @cached_property
    def _private(self) -> MonitorPage:
        return self._page(private=True)

    def _page(self, private: bool) -> MonitorPage:
        settings, baseline = self._reference.settings, self._reference.baseline
        disclosed = DisclosedMonitoring(self._found, self.earlier, self.new, 0 if private else settings.min_cell)
        terms = Terms.of(settings.outcome, disclosed.repeated, baseline.hourly)._replace(labels=baseline.labels)
        terms = terms.before_events() if baseline.hourly else terms
        footer = f"from {self._title} (SHA-256 {self.checksum[:16]}…)."
        watched = f"“{column}”" if (column := self._reference.score_column) else "the model"
        return MonitorPage(disclosed, terms, f"Monitoring of {watched}", footer, private)

    def _summary_lines(self) -> Sequence[str]:
        return self.summary

    def _charts(self) -> Sequence[Chart]:
        return list(self._shareable.charts.values())


def monitor(
    baseline: str | PathLike[str] | Model,
    data: Any,
    date: str,
    out: str | PathLike[str] | None = None,
    *,
    files: Mapping[str, str | PathLike[str]] = {},
    trusted: Sequence[str] = (),
    progress: bool = True,
    **options: Any,
) -> MonitoringOutput:
    """Watch a model in use for changes from its baseline. Bad input raises `equiprog.errors.InputError`.

    Args:
        baseline: an audit's results folder, a model folder, or a model.
        data: all the patients since the baseline, as a pandas or polars DataFrame or a path.
        date: the column that says when each was scored.
        out: a results folder to write. It remembers the alarms, so that the next run can tell which are new.
        files: a format's other paths, such as `stays`.
        trusted: as for `load_model`.
        progress: whether long work shows a bar.
        options: the other options of `equiprog monitor`, such as `every="week"` or `wait=30`.

    >>> import equiprog, polars as pl
    >>> from equiprog.demo import simulate_cohort
    >>> study = {"outcome": "died", "groups": ["sex"], "model": "logistic", "methods": [], "explain": False}
    >>> _ = equiprog.run_study(study, "results", data=simulate_cohort(2000))
    >>> later = simulate_cohort(300, seed=1).with_columns(pl.col("marker_20") + 5, admitted=pl.lit("2025-03-14"))
    >>> found = equiprog.monitor(equiprog.export("results", "model"), later, "admitted")
    >>> found.alarms.filter(kind="input").select("input", "period").rows()
    [('marker_20', '2025-03')]
    """
    asked = MonitorOptions.of(date=date, **options)
    if isinstance(baseline, Model):
        reference = Reference.of_model(baseline, "The model")
    else:
        reference = Reference.load(Path(baseline), trusted)
    with results_folder(out, "monitor") as folder:
        earlier = _earlier_alarms(folder, reference, asked) if folder else []
        found = monitor_against(reference, data, asked, files, earlier, progress)
        if folder:
            publish(folder, found.files(), found.checksum, found.record | {"monitor": asked.shareable})
            # Last, so that the next run calls an alarm new unless this one has told of it.
            record = AlarmRecord(baseline=reference.fingerprint, every=asked.every, alarms=[*found.earlier, *found.new])
            replace_files({folder.store / ALARMS: records.dump(record)})
    return found


def monitor_against(
    reference: Reference,
    data: Any,
    asked: MonitorOptions,
    files: Mapping[str, str | PathLike[str]] = {},
    earlier: Sequence[Alarm] = (),
    progress: bool = False,
) -> MonitoringOutput:
    with advising_options(asked.by_study_key()), errors_in(title := title_of(data)):
        later = reference.read(data, files, asked)
        found = watch(reference, later, asked, partial(_bar, shown=progress))
    return MonitoringOutput(reference, found, *with_earlier(found.alarms, earlier), title, later.checksum)


def _earlier_alarms(folder: ResultsFolder, reference: Reference, asked: MonitorOptions) -> list[Alarm]:
    if not (path := folder.store / ALARMS).is_file():
        return []
    try:
        record = records.parse(AlarmRecord, path.read_bytes(), str(path))
    except records.DamagedRecord as error:
        raise InputError(f"{error} Restore it, or delete it to have all alarms found anew.") from None
    if record.baseline != reference.fingerprint or record.every != asked.every:
        other = "another baseline" if record.baseline != reference.fingerprint else f"`--every {record.every}`"
        raise InputError(f"The results folder holds the alarms of {other}. Choose another `--out`.")
    return record.alarms


def _bar(steps: Iterable[Any], doing: str, shown: bool) -> Iterable[Any]:
    return tqdm(steps, doing, disable=not shown, delay=QUIET_SECONDS, leave=False, mininterval=1)
