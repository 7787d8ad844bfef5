"""The search in audits and studies, and its rules as targets."""

import io

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import equiprog
from equiprog.data.cohort.targets import resolve_targets
from equiprog.errors import InputError

RULE = "sex=F & age>=80 & diagnosis=respiratory"
STUDY = {"outcome": "died", "groups": ["sex"], "explain": False, "protocol": {"folds": 3}}


@pytest.fixture(scope="module")
def patients():
    random, rows = np.random.default_rng(0), 6000
    table = pl.DataFrame(
        {
            "sex": random.choice(["F", "M"], rows),
            "age": random.integers(40, 100, rows),
            "diagnosis": random.choice(["cardiac", "renal", "respiratory"], rows),
            "marker": random.normal(size=rows).round(2),
        }
    )
    logits = table["marker"].to_numpy() - 2
    died = random.random(rows) < expit(logits + 2.5 * failed(table))
    return table.with_columns(risk=expit(logits), died=died.astype(int))


def failed(table):
    return ((table["sex"] == "F") & (table["age"] >= 80) & (table["diagnosis"] == "respiratory")).to_numpy()


def rules(findings):
    return findings.filter(named=False)["group"].to_list()


def test_an_audit_names_the_rule_with_its_own_figures(patients):
    audited = equiprog.audit(patients, "died", "risk", "sex", search=["age", "diagnosis", "marker"])
    (found,) = audited.findings.filter(named=False).to_dicts()
    ratios = [
        part["died"].sum() / part["risk"].sum()
        for part in (patients.filter(failed(patients)), patients.filter(~failed(patients)))
    ]
    assert (found["group"], found["kind"]) == (RULE, "calibration")
    assert [found["value"], found["rest"]] == pytest.approx(ratios)
    shared = pl.read_csv(io.BytesIO(audited.files()["findings.csv"])).filter(named=False).to_dicts()
    assert [(row["group"], row["p"], row["value"]) for row in shared] == [(RULE, 0.001, round(ratios[0], 3))]


def test_points_and_risks_that_fall_give_the_same_rule(patients):
    table = patients.with_columns(points=(3 * pl.col("marker")).round(), survival=1 - pl.col("risk"))
    for score, options in ("points", {"points": True}), ("survival", {"lower_is_riskier": True}):
        found = equiprog.search(table, "died", score, ["sex", "age", "diagnosis"], **options)
        assert found["group"].to_list() == ["age>=80 & diagnosis=respiratory & sex=F"]
        assert found["value"][0] > 2
        assert 0.7 < found["rest"][0] < 1


def test_a_rule_over_few_events_is_withheld(patients):
    spared = (patients["diagnosis"] == "renal") & (patients["age"] < 60)
    table = patients.filter(~failed(patients)).with_columns(died=pl.col("died") * ~spared.filter(~failed(patients)))
    audited = equiprog.audit(table, "died", "risk", "sex", search=["age", "diagnosis"])
    assert "diagnosis=renal" in rules(audited.findings)[0]
    files = audited.files()
    assert rules(pl.read_csv(io.BytesIO(files["findings.csv"]))) == ["(withheld)"]
    assert not [name for name, content in files.items() if b"diagnosis=renal" in content and "private" not in name]


def test_a_named_groups_finding_is_not_repeated(patients):
    table = patients.filter(~failed(patients)).with_columns(risk=pl.col("risk") / pl.when(sex="F").then(3).otherwise(1))
    findings = equiprog.audit(table, "died", "risk", "sex", search="age").findings
    assert len(findings.filter(group="sex=F", metric="observed_expected")) == 1
    assert not rules(findings)


@pytest.mark.parametrize(("column", "reason"), [("agee", "no column 'agee'.*'age'"), ("died", "no feature")])
def test_a_column_that_cannot_be_searched_is_refused(patients, column, reason):
    with pytest.raises(InputError, match=reason):
        equiprog.audit(patients, "died", "risk", "sex", search=column)


def test_a_study_searches_by_default_and_its_rule_can_be_exported(patients, tmp_path):
    study, table = STUDY | {"model": "logistic", "methods": []}, patients.drop("risk")
    assert rules(equiprog.run_study(study, tmp_path / "results", data=table, workers=1).findings)[0] == RULE
    study |= {"methods": ["dp"], "units": [4], "targets": [RULE], "search": False}
    results = equiprog.run_study(study, tmp_path / "results", data=table, workers=1)
    assert results.verdicts["target"].to_list() == [RULE]
    assert not rules(results.findings)
    reordered = "diagnosis=Respiratory & age >= 80.0 & sex=F"
    equiprog.export(tmp_path / "results", tmp_path / "model", method="dp", targets=[reordered])
    routed = equiprog.load_model(tmp_path / "model").predict(table.drop("died"))["model"] != "original"
    assert (routed.to_numpy() == failed(table)).all()


@pytest.mark.parametrize("method", ["multicalibrate", "group-calibration"])
def test_a_score_is_repaired_for_a_rule_over_columns_that_no_model_reads(patients, tmp_path, method):
    study = STUDY | {"score": "risk", "methods": [method], "targets": [RULE]}
    equiprog.run_study(study, tmp_path / "results", data=patients, workers=1)
    equiprog.export(tmp_path / "results", tmp_path / "model", method=method)
    risks = equiprog.load_model(tmp_path / "model").predict(patients.drop("died", "marker"))["risk"]
    assert risks.filter(failed(patients)).mean() == pytest.approx(
        patients.filter(failed(patients))["died"].mean(), rel=0.15
    )


@pytest.fixture(scope="module")
def odd_names(cohort_of):
    columns = {
        "Na+ (a&b)": [0.7, 0.69, None, 2] * 6,
        "x>1": ["a & b", "<5", "c", None] * 6,
        "age": [30, 50, 80, 81] * 6,
    }
    return cohort_of(columns, groups={"sex": "sex", "age": {"column": "age", "bands": [40]}}, patient="none")


@pytest.mark.parametrize(
    ("rule", "members"),
    [
        ("Na+ (a&b)>=0.7", "1001"),
        ("Na+ (a&b)<0.7", "0100"),
        ("Na+ (a&b)=(missing)", "0010"),
        ("x>1=a & b & Na+ (a&b)<=0.7", "1000"),
        ("x>1=<5", "0100"),
        ("x>1=(missing)", "0001"),
        ("age=<40", "1000"),
        ("age=40+ & age>50 & age<81", "0010"),
    ],
)
def test_a_rule_is_read_as_written_and_is_named_so(odd_names, rule, members):
    (target,) = resolve_targets(odd_names, [rule])
    assert ("".join(str(int(member)) for member in odd_names.members(target)[:4]), target.name) == (members, rule)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("age>=old", "no number"),
        ("age>=inf", "no number"),
        ("sex>1", "is a number"),
        ("died=1", "outcome"),
        ("age>99", "nobody"),
        ("age", "form"),
    ],
)
def test_a_faulty_rule_is_refused(odd_names, rule, reason):
    with pytest.raises(InputError, match=reason):
        resolve_targets(odd_names, [rule])
