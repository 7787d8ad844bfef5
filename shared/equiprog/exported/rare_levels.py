"""What a model folder may name: nothing that fewer than `min_cell` of its training patients have."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from equiprog.data.cells.columns import Labels
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import MISSING, Group
from equiprog.data.inputs.encoding import column_channels
from equiprog.data.series import Channel
from equiprog.data.settings import CohortSettings, Grouping
from equiprog.data.sources import Events, Mimic3Benchmark
from equiprog.errors import InputError
from equiprog.evaluation.calibration import IsotonicCalibrator, expit, logit
from equiprog.exported.new_rows import Layout, aligned
from equiprog.exported.own_estimator import layout_columns
from equiprog.spelling import folded

# A channel with no level would be read as a number.
NO_COMMON_LEVEL = ("(rare)",)
LOGIT_STEP = 0.01


def with_common_series(cohort: Cohort) -> Cohort:
    """Scaled anew. A series has a column for each channel and level, however rare, so those go before training."""
    if cohort.series is None:
        return cohort
    stays = cohort.series.stays
    cohort = cohort.with_stays(stays)
    if not cohort.manifest.pooled_under:
        return cohort
    owners, kept = column_channels(cohort.manifest.channels), []
    for place, channel in enumerate(cohort.manifest.channels):
        *common, measured = cohort.scalings[0].factor[owners == place] > 0
        if measured:
            levels = tuple(compress(channel.levels, common)) or NO_COMMON_LEVEL
            kept.append(Channel(channel.name, levels if channel.levels else ()))
    if not kept:
        raise InputError(
            f"No series is measured in {cohort.manifest.pooled_under} training patients, so a model may name none. "
            "Use more data, or run the study with a lower `min_cell`."
        )
    return cohort.with_stays(aligned(stays, tuple(kept), {}, {}))


def refuse_rare_targets(cohort: Cohort, targets: Iterable[Group]) -> None:
    for target in targets:
        if cohort.is_rare(target, cohort.partition(0).training):
            raise InputError(
                f"A model for {target.name!r} would have to name that group, which has fewer than "
                f"{cohort.manifest.pooled_under} training patients (`min_cell`). Export another `--target` or "
                "`--method`, or run the study with a wider target."
            )


def common_layout(cohort: Cohort, groups: dict[str, Grouping]) -> Layout:
    """To go with the encoder's `without_rare_levels`. `groups` are the attributes that the model reads."""
    manifest, encoder = cohort.manifest, cohort.encoder(0)
    columns = zip(manifest.levels.items(), encoder.first_level, strict=True)
    return Layout(
        numbers=manifest.number_names,
        levels={column: list(compress(names, encoder.seen[first:])) for (column, names), first in columns},
        attributes={name: _common_groups(cohort, name, grouping) for name, grouping in groups.items()},
        channels=manifest.channels,
        raw_columns=layout_columns(cohort),
        doubtful_codes=manifest.doubtful_codes,
    )


def _common_groups(cohort: Cohort, name: str, grouping: Grouping) -> tuple[Grouping, list[str]]:
    attribute, training = cohort.manifest.attributes[name], cohort.partition(0).training
    labels = [label for label in attribute.labels if not cohort.is_rare(Group.of((name, label)), training)]
    named = set(map(folded, labels))
    rare = _rare_by_feature(cohort, grouping) if attribute.rare_renames is None else attribute.rare_renames
    rename = {}
    for old, new in grouping.rename.items():
        if folded(new or MISSING) in named and old not in rare:
            rename[old] = new
    return grouping.model_copy(update={"rename": rename}), labels


def _rare_by_feature(cohort: Cohort, grouping: Grouping) -> list[str]:
    """A cohort of 0.1.0 kept the labels as written only if their column is a feature."""
    levels = cohort.manifest.levels
    if grouping.column not in levels or grouping.bands:
        return []
    place, encoder = list(levels).index(grouping.column), cohort.encoder(0)
    written, common = (
        Labels(cohort.codes[:, place], levels[grouping.column]),
        encoder.seen[encoder.first_level[place] :],
    )
    return [old for old in grouping.rename if not np.any(common[written.find(old)])]


def off_patients_scores(calibrator: IsotonicCalibrator) -> IsotonicCalibrator:
    """With its points moved to round logits. An exact score would prove that its patient was in the study."""
    steps = logit(calibrator.scores) / LOGIT_STEP
    scores = np.unique(expit(LOGIT_STEP * np.append(np.floor(steps), np.ceil(steps))))
    return IsotonicCalibrator(scores, calibrator(scores))


def reading_settings(settings: CohortSettings, layout: Layout) -> CohortSettings:
    """Without the variables and series' levels that a study lists. Those that new rows need are in the layout."""
    data = settings.data
    if isinstance(data, Events):
        data = data.model_copy(update={"variables": (), "categorical": ()})
    if isinstance(data, Mimic3Benchmark):
        levels = {level for channel in layout.channels for level in channel.levels}
        data = data.model_copy(update={"rename": {old: new for old, new in data.rename.items() if new in levels}})
    return settings.model_copy(update={"data": data})


def common_settings(settings: CohortSettings, cohort: Cohort) -> CohortSettings:
    """Without the rare labels that a study renames, drops or accepts. The event's values stay, as on the card."""
    groups = {name: _common_groups(cohort, name, grouping)[0] for name, grouping in settings.groups.items()}
    drop_rows = {}
    for rule in cohort.manifest.dropped:
        if values := tuple(value for value in rule.values if value == MISSING or not rule.identifying):
            drop_rows[rule.column] = values
    accept = settings.accept_without(cohort.manifest.rare_outcome_values)
    return settings.model_copy(update={"drop_rows": drop_rows, "groups": groups, "accept": accept})
