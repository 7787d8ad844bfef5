"""Scores that are issued every hour, and their alerts as one would count them in plain pandas."""

import io
import tarfile

import numpy as np
import polars as pl
from scipy.special import expit

from tests.helpers.environment import REAL_DATA

PHYSIONET = REAL_DATA / "physionet2019" / "training_setA.tar.gz"
COLUMNS = {"score": "risk", "patient": "patient", "at": "hour", "event_at": "onset"}


def ward_scores(seed, patients, blind_share=0.0, hours=40):
    """A tenth of the patients have the event, and risk rises before it. In ward B, it fails to for `blind_share`."""
    random = np.random.default_rng(seed)
    lengths, ward = 4 + random.geometric(1 / (hours - 4), patients), random.choice(3, patients, p=[0.6, 0.3, 0.1])
    onset = np.where(random.random(patients) < 0.1, lengths - random.integers(0, 3, patients) + 0.5, np.nan)
    seen = (ward != 1) | (random.random(patients) >= blind_share)
    patient = np.repeat(np.arange(patients, dtype=np.int32), lengths)
    hour = np.arange(len(patient)) - (lengths.cumsum() - lengths)[patient] + 1.0
    rise = np.nan_to_num(2.5 * np.exp(-np.abs(onset[patient] - hour) / 8)) * seen[patient]
    logit = -3.5 + 0.8 * random.normal(size=patients)[patient] + 0.5 * random.normal(size=len(patient)) + rise
    columns = {"patient": patient, "hour": hour, "onset": onset[patient], "risk": expit(logit)}
    return pl.DataFrame(columns | {"ward": pl.Series(list("ABC")).gather(ward[patient])}).fill_nan(None)


def sepsis_scores(stays=None):
    """PhysioNet 2019, scored by a count of abnormal vital signs. Onset is six hours after the first label."""
    lines = []
    with tarfile.open(PHYSIONET) as archive:
        for place, member in enumerate(member for member in archive if member.name.endswith(".psv")):
            if place == stays:
                break
            header, *hours = archive.extractfile(member).read().splitlines()
            lines += [b"%d|%s" % (place, hour) for hour in hours]
    text = io.BytesIO(b"\n".join([b"patient|" + header, *lines]))
    table = pl.read_csv(text, separator="|", null_values="NaN", infer_schema=False).cast(pl.Float64)
    last = {name: pl.col(name).forward_fill().over("patient") for name in ("HR", "Temp", "Resp", "WBC", "SBP")}
    signs = last["HR"] > 90, ~last["Temp"].is_between(36, 38), last["Resp"] > 20, last["WBC"] > 12, last["SBP"] < 100
    return table.select(
        "patient",
        hour="ICULOS",
        onset=pl.col("ICULOS").filter(SepsisLabel=1).min().over("patient") + 6,
        risk=pl.sum_horizontal(signs),
        sex=pl.col("Gender").replace_strict({0: "female", 1: "male"}),
    )


def pandas_alerts(frame, attribute, threshold, window, snooze):
    """By group and metric, without intervals, one patient after another. Scores must be an hour apart."""
    import pandas as pd

    stays = []
    for _, rows in frame[~(frame.hour >= frame.onset)].sort_values("hour").groupby("patient"):
        hours, onset, alerts = rows.hour.to_numpy(), rows.onset.iloc[0], []
        for hour in hours[rows.risk.to_numpy() >= threshold]:
            if not alerts or hour - alerts[-1] >= snooze:
                alerts.append(hour)
        leads = [onset - hour for hour in alerts if onset - hour <= window]
        days = (np.fmin(hours[-1] + 1, onset) - hours[0]) / 24
        stays.append((rows[attribute].iloc[-1], onset, len(alerts), len(leads), max(leads, default=np.nan), days))
    return _by_group(pd.DataFrame(stays, columns=["group", "onset", "alerts", "timely", "lead", "days"]))


def vectorised_alerts(frame, attribute, threshold, window, snooze):
    """The same, as fast as pandas allows: only the snooze needs a loop."""
    frame = frame[~(frame.hour >= frame.onset)].sort_values(["patient", "hour"])
    flags, fired, last = frame[frame.risk >= threshold], [], (None, 0)
    for patient, hour in zip(flags.patient.tolist(), flags.hour.tolist(), strict=True):
        fired.append(patient != last[0] or hour - last[1] >= snooze)
        if fired[-1]:
            last = patient, hour
    alerts = flags[fired]
    ahead = alerts.onset - alerts.hour
    ahead = ahead.where(ahead <= window).groupby(alerts.patient)
    stays = frame.groupby("patient").agg(
        group=(attribute, "last"), onset=("onset", "last"), first=("hour", "min"), last=("hour", "max")
    )
    stays = stays.assign(alerts=ahead.size(), timely=ahead.count(), lead=ahead.max()).fillna({"alerts": 0, "timely": 0})
    stays["days"] = (np.fmin(stays["last"] + 1, stays.onset) - stays["first"]) / 24
    return _by_group(stays)


def _by_group(stays):
    return {
        group: {
            "patient_sensitivity": part.lead.count() / part.onset.count(),
            "patient_specificity": (part.alerts[part.onset.isna()] == 0).mean(),
            "alerts_per_100_days": 100 * part.alerts.sum() / part.days.sum(),
            "alert_ppv": part.timely.sum() / part.alerts.sum(),
            "lead_time_hours": part.lead.median(),
        }
        for group, part in [("all", stays), *stays.groupby("group")]
    }


def alert_cells(disclosed):
    """By the label of each group."""
    return {group.label: cell.alerts for group, cell in disclosed.original.items()}
