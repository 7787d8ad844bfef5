"""The columns that the search for failing groups combines."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from equiprog.data.cohort.cohort import CohortManifest
from equiprog.data.settings import Grouping
from equiprog.errors import InputError, is_option, setting, suggestion


class SearchedColumns(NamedTuple):
    attributes: tuple[str, ...]
    features: tuple[str, ...]


def resolve_search(
    manifest: CohortManifest, groups: Mapping[str, Grouping], listed: Sequence[str] | None
) -> SearchedColumns:
    """The attributes, with the `listed` features or else with all. No column is searched in two forms."""
    features = [*manifest.number_names, *manifest.levels]
    known = {*features, *groups, *(grouping.column for grouping in groups.values())}
    if unknown := [name for name in listed or () if name not in known]:
        name = unknown[0]
        if name not in manifest.unused:
            hint = suggestion(name, sorted({*known, *manifest.unused}))
            raise InputError(f"There is no column {name!r}, which {setting('search')} names. {hint}")
        other = "" if is_option("search") else " A column that no model reads can go in `groups` and `group_blind`."
        raise InputError(
            f"{setting('search')} names {name!r}, which is no feature ({manifest.unused[name]}). Remove it.{other}"
        )
    if listed is not None:
        wanted = {*listed, *(grouping.column for grouping in groups.values())}
        features = [name for name in features if name in wanted]
    # A number can be cut anywhere, and so replaces its bands. A category gives way to its attribute.
    numbers = set(features) & set(manifest.number_names)
    attributes = tuple(name for name, grouping in groups.items() if grouping.column not in numbers)
    stated = {groups[name].column for name in attributes}
    return SearchedColumns(attributes, tuple(name for name in features if name not in stated))
