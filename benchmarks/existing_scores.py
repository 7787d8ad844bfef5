"""Five scores that a hospital might run: two published ones, and three fitted on other patients than they serve."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


class Scored(NamedTuple):
    table: pd.DataFrame  # `event`, `risk`, and features that are known when the score is
    groups: dict[str, Any]
    threshold: float
    patient: str = "none"

    @property
    def study(self) -> dict[str, Any]:
        keys = {"outcome": "event", "score": "risk", "groups": self.groups, "patient": self.patient}
        return keys | {"data": "scores.parquet", "threshold": {"risk": self.threshold}}


def ages(column: str, *bands: int) -> dict[str, Any]:
    return {"age": {"column": column, "bands": bands}}


def support2(data: Path) -> Scored:
    """The study's own prognosis of death within two months."""
    table = pd.read_csv(data / "support2/support2.csv", skipinitialspace=True).dropna(subset="surv2m")
    table = table.assign(event=(table["death"] == 1) & (table["d.time"] <= 60), risk=1 - table["surv2m"])
    later = "death hospdead d.time slos sfdm2 charges totcst totmcst avtisst dnr dnrday"
    table = table.drop(columns=f"{later} surv2m surv6m prg2m prg6m sps aps".split())
    return Scored(table, {"race": "race", "sex": "sex"} | ages("age", 50, 65, 80), 0.3)


def eicu(data: Path) -> Scored:
    """APACHE IVa's risk of death in hospital."""
    stays, physiology, apache = (
        pd.read_csv(data / f"eicu_demo/{name}.csv.gz") for name in ("patient", "apacheApsVar", "apachePatientResult")
    )
    apache = apache.query("apacheversion == 'IVa' and predictedhospitalmortality >= 0")
    table = stays.dropna(subset="hospitaldischargestatus").merge(apache).merge(physiology.replace(-1, np.nan))
    table = table.assign(
        event=table["hospitaldischargestatus"] == "Expired",
        risk=table["predictedhospitalmortality"],
        age=pd.to_numeric(table["age"].replace("> 89", "90")),
    )
    known = ["uniquepid", "age", "gender", "ethnicity", "unittype", "unitadmitsource", *physiology.columns[2:]]
    groups = {"ethnicity": "ethnicity", "gender": "gender"} | ages("age", 50, 65, 80)
    return Scored(table[["event", "risk", *known]], groups, 0.15, "uniquepid")


def diabetes130(data: Path) -> Scored:
    """Readmission, fitted on the earliest third of the encounters and used on the later ones of other patients."""
    with zipfile.ZipFile(data / "diabetes130/dataset_diabetes.zip") as archive:
        file = archive.open("dataset_diabetes/diabetic_data.csv")
        table = pd.read_csv(file, na_values="?", keep_default_na=False, low_memory=False)
    table = table[~table["discharge_disposition_id"].isin([11, 19, 20, 21])].sort_values("encounter_id")
    coded = ["admission_type_id", "discharge_disposition_id", "admission_source_id"]
    table[coded] = "code " + table[coded].astype(str)
    table[["diag_1", "diag_2", "diag_3"]] = table[["diag_1", "diag_2", "diag_3"]].apply(
        lambda icd: "ICD " + icd.str[:2]
    )
    table = table.assign(event=table["readmitted"] == "<30").drop(columns=["readmitted", "encounter_id"])
    earlier = table.iloc[: len(table) // 3]
    later = table[~table["patient_nbr"].isin(earlier["patient_nbr"])]
    groups = {name: name for name in ("race", "gender", "age")}
    return Scored(with_risk(earlier.drop(columns="patient_nbr"), later), groups, 0.15, "patient_nbr")


def nhanes(data: Path) -> Scored:
    """Death within five years, fitted on the cycles of 1999 to 2002 and used on those of 2003 to 2010."""
    table = pd.read_csv(data / "nhanes_mortality/NHANES4.csv.gz").query("time >= 60 or (time < 60 and status == 1)")
    table[["ethnicity", "gender"]] = "code " + table[["ethnicity", "gender"]].astype(int).astype(str)
    measured = "bmi sbp dbp pulse albumin alp bun creat crp glucose hba1c lymph mcv rdw totchol wbc"
    table = table.assign(event=table["time"] < 60).set_index("year")[
        ["event", "age", "ethnicity", "gender", *measured.split()]
    ]
    earlier, later = table[table.index < 2003], table[(table.index >= 2003) & (table.index < 2011)]
    return Scored(
        with_risk(earlier, later), {"ethnicity": "ethnicity", "gender": "gender"} | ages("age", 50, 65, 80), 0.1
    )


def seer_breast(data: Path) -> Scored:
    """Death within five years, fitted on half of the White patients over 50 and used on all other patients."""
    table = pd.read_csv(data / "seer_breast/SEER Breast Cancer Dataset .csv").rename(columns=str.strip)
    table = table.assign(event=table["Survival Months"] < 60).query("Status == 'Dead' or not event")
    table = table.drop(columns=["Status", "Survival Months"]).dropna(axis="columns", how="all")
    fitted_on = table.query("Race == 'White' and Age > 50").sample(frac=0.5, random_state=0)
    return Scored(with_risk(fitted_on, table.drop(fitted_on.index)), {"race": "Race"} | ages("Age", 50, 60), 0.2)


def with_risk(fitted_on: pd.DataFrame, served: pd.DataFrame) -> pd.DataFrame:
    """`served`, with the risks of a logistic regression on all the columns of `fitted_on`."""
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    features = fitted_on.drop(columns="event")
    model = make_pipeline(columns, LogisticRegression(C=0.1, max_iter=1000)).fit(features, fitted_on["event"])
    return served.assign(risk=model.predict_proba(served[features.columns])[:, 1]).reset_index(drop=True)


SCORES: dict[str, Callable[[Path], Scored]] = {
    load.__name__: load for load in (support2, eicu, diabetes130, nhanes, seer_breast)
}
