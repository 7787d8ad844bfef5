"""What `validate` and `monitor` can be told about the data, beyond what the model or the baseline carries."""

from typing import Annotated, Any

from pydantic import Field

from equiprog.auditing.options import OPTIONS as AUDIT_OPTIONS
from equiprog.auditing.settings import TableOptions
from equiprog.data.sources import Source
from equiprog.errors import InputError
from equiprog.exported.new_rows import HOW_SAVED
from equiprog.monitoring.periods import Every
from equiprog.settings import Several


class DataOptions(TableOptions):
    pending: Several[str] = ()  # the outcomes that mean "not known yet"
    accept: Several[str] = ()

    @classmethod
    def by_study_key(cls) -> dict[str, str]:
        """For errors, the option that takes each key's place."""
        return {key: option for key, option in AUDIT_OPTIONS.items() if key.split(".")[-1] in cls.model_fields}

    @property
    def shareable(self) -> dict[str, Any]:
        """The values to drop may be patients' ids."""
        return self.model_dump(mode="json", exclude={"drop_rows"}, exclude_defaults=True)

    def how_saved(self, data: Source) -> dict[str, Any]:
        """The keys of the study's `data` that these options replace."""
        keys = self.model_dump(include=set(HOW_SAVED), exclude_none=True)
        if self.missing:
            before = getattr(data, "missing_by_column", {})
            keys["missing"] = before | {name: (*before.get(name, ()), *new) for name, new in self.missing.items()}
        for key in keys:
            if key not in type(data).model_fields:
                raise InputError(
                    f"Data in the format {data.format!r} has no `--{key.replace('_', '-')}`. Leave it out."
                )
        return keys


class ValidateOptions(DataOptions):
    missing_at_random: bool = False


class MonitorOptions(DataOptions):
    date: str
    every: Every = "month"
    date_format: str | None = None
    wait: Annotated[int, Field(ge=0, le=36_500)] | None = None  # days
