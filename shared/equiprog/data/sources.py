"""The `data` of a study: each format's keys, and the defaults that it gives a study."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias, get_args

from pydantic import Discriminator, Field, Tag

from equiprog.errors import suggestion
from equiprog.settings import Settings, Several

Paths = Annotated[Several[Path], Field(min_length=1)]
# One list for all columns, or a list for each. Among those, `EVERY_COLUMN` is the key of the list for all.
Missing = Annotated[
    Annotated[Several[str], Tag("list")] | Annotated[dict[str, Several[str]], Tag("by column")],
    Discriminator(lambda given: "by column" if isinstance(given, dict) else "list"),
]
EVERY_COLUMN = "*"
Delimiter: TypeAlias = Literal[",", ";", "\t", "|", " "]
DecimalMark: TypeAlias = Literal["point", "comma"]

SEX_AND_AGE = {"sex": "sex", "age": {"column": "age", "bands": [30, 40, 50, 60, 70, 80, 90]}}
ICU_STAYS = {"patient": "patient", "model": {"kind": "lstm"}}
OTHER_CAUSE = "other cause"  # the value of SEER's `cancer_death` that competes


class _Source(Settings):
    # Keys of the study, as a user would write them. A key in the study file overrides them.
    study_defaults: ClassVar[dict[str, Any]] = {}

    path: Path | Paths

    @property
    def label_hours(self) -> int | None:
        """On an hourly task, how long before the event its label turns to 1."""
        return None

    @property
    def named_columns(self) -> list[tuple[str, str]]:
        """Those that the table must have, each with the key that names it."""
        return []

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return change(value) if isinstance(value, Path) else value

        return self.model_copy(update={key: changed(value) for key, value in self})

    @property
    def title(self) -> str:
        return ", ".join(path.name for path in (self.path if isinstance(self.path, tuple) else [self.path]))


class _TableFile(_Source):
    path: Path
    missing: Missing = ()
    delimiter: Delimiter | None = None
    decimal: DecimalMark | None = None  # for numbers such as 1.200, which their column does not settle
    encoding: str | None = None

    @property
    def missing_by_column(self) -> dict[str, tuple[str, ...]]:
        return self.missing if isinstance(self.missing, dict) else {EVERY_COLUMN: self.missing}


class DataSource(_TableFile):
    format: Literal["table"] = "table"
    member: str | None = None
    verbatim: Several[str] = ()
    sheet: str | None = None
    value_labels: bool = True

    @property
    def named_columns(self) -> list[tuple[str, str]]:
        coded = [(column, "data.missing") for column in self.missing_by_column if column != EVERY_COLUMN]
        return coded + [(column, "data.verbatim") for column in self.verbatim]


class Physionet2012(_Source):
    study_defaults = ICU_STAYS | {"outcome": {"column": "died"}, "groups": SEX_AND_AGE}

    format: Literal["physionet2012"] = "physionet2012"
    path: Paths
    outcomes: Paths


class Physionet2019(_Source):
    study_defaults = ICU_STAYS | {"outcome": {"column": "sepsis"}, "groups": SEX_AND_AGE}

    format: Literal["physionet2019"] = "physionet2019"
    path: Paths

    @property
    def label_hours(self) -> int:
        return 6


class Mimic3Benchmark(_Source):
    study_defaults = ICU_STAYS | {"outcome": {"column": "died"}, "groups": {"race": "race"} | SEX_AND_AGE}

    format: Literal["mimic3-benchmark"] = "mimic3-benchmark"
    path: Path
    task: Literal["in-hospital-mortality", "decompensation"]
    demographics: Several[Path] = ()
    rename: dict[str, str] = {}

    @property
    def label_hours(self) -> int | None:
        return 24 if self.task == "decompensation" else None


class Events(_TableFile):
    study_defaults = ICU_STAYS

    format: Literal["events"] = "events"
    stays: Path
    stay: str | None = None
    time: str = "time"
    variable: str = "variable"
    value: str = "value"
    start: str | None = None
    end: Annotated[Several[str], Field(min_length=1)]
    hours: Annotated[int, Field(ge=1, le=1000)] = 48
    time_unit: Literal["minutes", "hours", "days"] = "hours"
    time_format: str | None = None
    variables: Several[str] = ()
    categorical: Several[str] = ()

    @property
    def title(self) -> str:
        return f"{self.path.name} with {self.stays.name}"


class _Seer(_Source):
    study_defaults = {
        "outcome": {"time": "months", "event": "cancer_death", "competing": [OTHER_CAUSE], "horizon": 60},
        "patient": "patient",
        # Hispanic origin overlaps the races, so it is an attribute of its own.
        "groups": {"race": "race", "origin": "origin"} | SEX_AND_AGE,
    }

    site: Literal["breast", "lung", "all"] = "all"
    years: tuple[int, int] | Literal["all"] = "all"


class SeerAscii(_Seer):
    format: Literal["seer-ascii"] = "seer-ascii"
    path: Paths
    layout: Path | None = None
    cases: Path | None = None


class SeerStat(_TableFile, _Seer):
    format: Literal["seerstat"] = "seerstat"
    dictionary: Path | None = None


Source: TypeAlias = DataSource | Physionet2012 | Physionet2019 | Mimic3Benchmark | Events | SeerAscii | SeerStat
FORMATS: dict[str, type[Source]] = {kind.model_fields["format"].default: kind for kind in get_args(Source)}


def source_keys(given: Any) -> Any:
    """A bare path, or a list of them, stands for `path`."""
    return {"path": given} if isinstance(given, str | Path | list) else given


def read_source(given: Any) -> Source:
    if isinstance(given, Source):
        return given
    given = source_keys(given)
    if not isinstance(given, dict):
        raise ValueError("Write a path, or keys with their values, as in {path: patients.csv}.")
    name = str(given.get("format", "table"))
    if name not in FORMATS:
        raise ValueError(f"Unknown format {name!r}. {suggestion(name, FORMATS)}")
    return FORMATS[name].model_validate(given)
