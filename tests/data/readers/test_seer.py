import gzip
import re

import numpy as np
import polars as pl
import pytest

from equiprog.data.readers.seerstat_export import read_dictionary, read_export
from equiprog.data.sources import SeerStat
from equiprog.exported.export import export
from equiprog_services import run_study
from tests.helpers.simulated_sources import CAUSE, LISTING, RACE, listing_keys, write_seer
from tests.helpers.study_reading import cohort_of, edit_line, group_sizes, left_out, reading_of, refusal, with_data

RECORD = {"PUBCSNUM": "00000000", "REG": "01", "SEX": "2", "AGE_DX": "057", "SEQ_NUM": "00", "YEAR_DX": "2005"}
RECORD |= {"PRIMSITE": "C509", "CSTUMSIZ": "020", "SITERWHO": "26000", "RAC_RECY": "1", "ORIGRECB": "0"}
RECORD |= {"SURGPRIF": "00", "STAT_REC": "1", "NOVEL": "0", "VSRTSADX": "0", "SRV_TIME_MON": "0070"}
CENSORED, UNKNOWN = "Last seen before the horizon, with no event", "No status or no follow-up time is recorded"
FOLDS = {"protocol": {"folds": 3}}


@pytest.fixture
def release(tmp_path):
    """Records that differ from the usual one as given, then three deaths and three survivors."""

    def write(*changes, without=(), **keys):
        others = [{"VSRTSADX": "1", "SRV_TIME_MON": "0020", "STAT_REC": "4", "SURGPRIF": "99", "NOVEL": "1"}, {}] * 3
        records = [RECORD | {"PUBCSNUM": f"{number:08}"} | change for number, change in enumerate([*changes, *others])]
        (tmp_path / "BREAST.TXT").write_text("".join("".join(record.values()) + "\n" for record in records))
        starts = np.cumsum([1, *map(len, RECORD.values())])
        fields = zip(starts, RECORD.items(), strict=False)
        lines = [f"@ {start} {name.lower()} $char{len(cell)}." for start, (name, cell) in fields if name not in without]
        (tmp_path / "read.sas").write_text("\n".join(["input", *lines]) + " ;")
        return {"preset": "bcs", "data": {"path": tmp_path}} | FOLDS | keys

    return write


def test_the_sample_has_the_counts_of_the_authors_pipeline(real_data):
    paths = {"path": real_data / "seer_legacy/INCIDENCES.txt.gz", "cases": real_data / "seer_legacy/CASES.csv"}
    cohort = cohort_of({"preset": "bcs", "data": paths})
    manifest = cohort.manifest
    assert (manifest.rows_read, left_out(cohort)["Not in the case list"]) == (10_000, 5000)
    assert np.bincount(cohort.outcome).tolist() == [2575, 256]
    assert (len(manifest.number_names), len(manifest.levels), sum(map(len, manifest.levels.values()))) == (5, 92, 919)
    constant = {name for name, why in manifest.unused.items() if why == "constant" and " " not in name}
    assert " ".join(sorted(constant)) == "AGE_1REC BEHTREND BRST_SUB DAJCCFL ICDOT10V RACE1V SSSM2KPZ ST_CNTY YR_BRTH"
    sizes = group_sizes(cohort, "race") | group_sizes(cohort, "origin") | group_sizes(cohort, "sex")
    expected = {"White": 271, "Black": 303, "Asian": 293, "Hispanic": 285, "male": 293, "female": 267}
    assert {name: sizes[name] for name in expected} == expected


def test_five_year_survival_is_known_only_after_a_cancer_death_or_sixty_months(release):
    known = [("1", "0020"), ("0", "0070"), ("1", "0060"), (" ", "0060"), ("1", "0059")]
    unknown = [("0", "0020"), ("8", "0020"), ("9", "0059"), ("1", "9999"), ("1", "    ")]
    cases = ({"VSRTSADX": cause, "SRV_TIME_MON": months, "SEX": "1"} for cause, months in known + unknown)
    keys = release(*cases)
    cohort = cohort_of(keys)
    assert (cohort.row[:6].tolist(), cohort.outcome[:5].tolist()) == ([0, 1, 2, 3, 4, 10], [1, 0, 0, 0, 1])
    assert left_out(cohort) == {UNKNOWN: 2, CENSORED: 3}
    assert (cohort.weight == 1).all()
    assert cohort_of(keys | {"outcome": {"censored": "weight"}}).weight.max() > 1
    assert (cohort_of(with_data(keys, site="breast") | {"preset": "lcs"}).outcome != cohort.outcome).all()


def without_preset(keys, **outcome):
    return with_data(keys, format="seer-ascii") | {"preset": None, "outcome": outcome}


@pytest.fixture
def other_deaths(release):
    """In month 10: dead of another cause, by either code; alive; dead of an unknown cause; not a first tumour."""
    cases = [("0", "4"), ("0", "0"), ("0", "1"), ("8", "4"), ("9", "4")]
    return release(*({"VSRTSADX": why, "STAT_REC": dead, "SRV_TIME_MON": "0010", "SEX": "1"} for why, dead in cases))


@pytest.mark.parametrize("outcome", [{}, {"event": "cancer_death", "positive": 1, "horizon": 36}, {"competing": None}])
def test_a_death_of_another_cause_competes(other_deaths, outcome):
    cohort = cohort_of(without_preset(other_deaths, **outcome))
    assert (cohort.row[:3].tolist(), left_out(cohort)) == ([0, 1, 5], {CENSORED: 3})
    # 9 of 11 outlive month 10, and half of those still followed then die of the cancer.
    assert np.average(cohort.outcome, weights=cohort.weight) == pytest.approx(9 / 11 / 2)


def test_the_presets_and_an_empty_list_censor_a_death_of_another_cause(other_deaths):
    for keys in other_deaths, without_preset(other_deaths, competing=[]):
        cohort = cohort_of(keys)
        assert (cohort.row.tolist(), left_out(cohort)) == ([5, 6, 7, 8, 9, 10], {CENSORED: 5})
        assert cohort.manifest.event_definition == "'cancer_death' is '1' with 'months' under 60"


def test_another_outcome_inherits_no_competing_event(other_deaths):
    assert cohort_of(without_preset(other_deaths, column="cancer_death")).outcome.tolist() == [0] * 5 + [1, 0] * 3
    by_field = {"event": "VSRTSADX", "positive": 1}
    assert left_out(cohort_of(other_deaths | {"outcome": by_field})) == {CENSORED: 5}
    assert "`outcome.competing`" in refusal(without_preset(other_deaths, **by_field))


def test_a_case_listing_tells_other_deaths_by_the_vital_status(tmp_path):
    vital_status, keys = "Vital status recode (study cutoff used)", listing_keys(tmp_path / "export.csv")
    months, dead = ["0020"] * 4 + ["0020", "0070"] * 2, ["Dead", "Dead"] + ["Dead", "Alive"] * 2 + ["Dead", "Dead"]
    table = pl.DataFrame(LISTING | {"Survival months": months, vital_status: dead})
    table = pl.concat([table, table.with_columns(pl.col("Patient ID") + "b")])
    table.write_csv(tmp_path / "export.csv")
    # Row 1 died of another cause. Row 3 is alive, and SEER gives no cause for row 6.
    assert cohort_of(keys).row[:6].tolist() == [0, 1, 2, 4, 5, 7]
    assert cohort_of(keys | {"outcome": {"event": "any_death"}}).outcome[:7].tolist() == [1, 1, 1, 1, 0, 1, 0]
    table.drop(vital_status).write_csv(tmp_path / "export.csv")
    assert "has no vital status" in refusal(keys)
    assert cohort_of(keys | {"outcome": {"competing": []}}).row[:5].tolist() == [0, 2, 4, 5, 7]


def test_codes_keep_their_letters_and_an_unknown_number_is_missing(release):
    changes = {"PRIMSITE": "C504", "AGE_DX": "999", "CSTUMSIZ": "990"}, {"CSTUMSIZ": "   ", "SEQ_NUM": "01", "SEX": "9"}
    cohort = cohort_of(release(*changes))
    assert cohort.manifest.levels == {
        "SEX": ["2", "9"],
        "PRIMSITE": ["C504", "C509"],
        "AGE_DX code": ["999", "a number"],
        "CSTUMSIZ code": ["990", "a number", "(missing)"],
    }
    np.testing.assert_array_equal(cohort.numbers[:3], [[np.nan, np.nan], [57, np.nan], [57, 20]])
    assert group_sizes(cohort, "age") == {"50-59": 7, "(missing)": 1}
    assert group_sizes(cohort, "sex") == {"code 9": 1, "female": 7}


def test_treatment_is_read_only_on_request_and_the_outcome_never(release):
    assert list(cohort_of(release(features=["SURGPRIF", "NOVEL"])).manifest.levels) == ["NOVEL", "SURGPRIF"]
    assert "No column is left" in refusal(release())
    assert "'STAT_REC', which is never read" in refusal(release(features=["STAT_REC"]))


def test_hispanic_origin_overlaps_the_races_and_an_id_belongs_to_its_registry(release):
    same = {"PUBCSNUM": "00000017", "ORIGRECB": "1"}
    cohort = cohort_of(release(same, same | {"RAC_RECY": "2"}, same | {"REG": "02"}))
    assert (group_sizes(cohort, "race"), group_sizes(cohort, "origin")["Hispanic"]) == ({"Black": 1, "White": 8}, 3)
    assert cohort.patient[:3].tolist() == [0, 0, 1]


def test_a_preset_takes_its_site_and_years_from_every_registry(release, tmp_path):
    keys = release({"SITERWHO": "22030"}, {"YEAR_DX": "2003"}, {"YEAR_DX": "2010"}, {"YEAR_DX": "2009"})
    for registry in "east", "west":
        (tmp_path / registry).mkdir()
        (tmp_path / registry / "BREAST.TXT").write_bytes(
            (tmp_path / "BREAST.TXT").read_bytes().replace(b"\n", b"\r\n")[:-2]
        )
        (tmp_path / registry / "COLRECT.TXT").write_text("not needed")
    (tmp_path / "BREAST.TXT").unlink()
    assert left_out(cohort_of(keys)) == {"Not a breast tumour": 2, "Not diagnosed from 2004 to 2009": 4}
    edit_line(tmp_path / "west/BREAST.TXT", 3, lambda line: line[:-1])
    assert "west/BREAST.TXT, line 3: it has 42 characters, and the layout has 43" in refusal(keys)


def test_a_layout_that_does_not_fit_is_refused(release):
    message = refusal(release(without=["REG", "RAC_RECY"]))
    assert all(words in message for words in ("'REG'", "'RAC_RECY'", "`seer-ascii`", "`seerstat`"))
    assert "BREAST.TXT, line 2: AGE_DX is not a number" in refusal(release({}, {"AGE_DX": "C50"}))


def test_a_case_listing_needs_no_dictionary(tmp_path):
    pl.DataFrame(LISTING).write_csv(tmp_path / "export.csv")
    cohort = cohort_of(listing_keys(tmp_path / "export.csv"))
    assert (cohort.outcome.tolist(), left_out(cohort)) == ([1, 0] * 3, {UNKNOWN: 1, CENSORED: 1})
    assert group_sizes(cohort, "race") == {"Asian": 2, "Never met": 1, "White": 2, "(missing)": 1}
    assert group_sizes(cohort, "origin") == {"Hispanic": 3, "Non-Hispanic": 3}
    assert group_sizes(cohort, "age") == {"<30": 2, "50-59": 2, "90+": 1, "(missing)": 1}
    np.testing.assert_array_equal(cohort.numbers[:4].T, [[0, 55, 90, np.nan], [20, np.nan, np.nan, 35]])
    assert [name.split()[0] for name in cohort.manifest.levels] == ["CS", "Origin", "Race", "Sex"]


def test_ages_that_stop_at_85_cannot_give_a_group_of_90_and_over(tmp_path):
    table = pl.DataFrame(LISTING).with_columns(pl.col("^Age.*$").str.replace("90", "85"))
    table.write_csv(tmp_path / "export.csv")
    keys = listing_keys(tmp_path / "export.csv")
    assert "The band edge 90 falls within" in refusal(keys)
    assert group_sizes(cohort_of(keys | {"groups": {"age": {"column": "age", "bands": 85}}}), "age")["85+"] == 1


def test_a_numeric_export_without_a_header_is_read_by_its_dictionary(tmp_path):
    table = pl.DataFrame(LISTING | {"My outcome": ["a", "b"] * 4})
    table.drop("My outcome").write_csv(tmp_path / "labels.csv")
    lines = ["[Export Options]", "Variable format=numeric", "Field delimiter=tab", "Variable names included=false"]
    lines += ["[Variables]", *(f"Var{number}Name={name}" for number, name in enumerate(table.columns, 1))]
    lines.append(f"Var{table.width}Base=Survival months")
    for column in table.drop("Patient ID"):
        lines += [f"[Format={column.name}]", *(f"{code}={label}" for code, label in enumerate(column.unique().sort()))]
    (tmp_path / "export.dic").write_text("\r\n".join(lines))
    codes = table.with_columns(pl.exclude("Patient ID").rank("dense") - 1)
    (tmp_path / "export.gz").write_bytes(gzip.compress(codes.write_csv(separator="\t", include_header=False).encode()))
    decoded, labelled = (cohort_of(listing_keys(tmp_path / name)) for name in ("export.gz", "labels.csv"))
    assert decoded.manifest.unused["My outcome"] == "gives the outcome away"
    np.testing.assert_equal(decoded.arrays(), labelled.arrays())


def test_real_dictionaries_decode_and_totals_are_refused(real_data):
    path = real_data / "seerstat/survival_numeric.txt"
    dictionary = read_dictionary("", path.with_suffix(".dic").read_bytes())
    table = read_export(path.read_bytes(), dictionary, SeerStat(path=path))
    assert (table.shape, table.row(1)[:5]) == (
        (788, 17),
        ("Life Page", "1975", "Non-Hodgkin Lymphoma", "1-<2 yr", "1153"),
    )
    assert "It is a Survival session" in refusal(listing_keys(path))


@pytest.mark.parametrize(
    ("name", "options", "lacking", "keys"),
    [
        ("tab", {"separator": "\t", "quote_style": "always"}, "'Sex'", {"groups": ["race", "origin", "age"]}),
        ("comma", {}, CAUSE, {"groups": ["race", "age"], "outcome": {"event": "any_death"}}),
    ],
)
def test_listings_that_fit_real_dictionaries(real_data, tmp_path, name, options, lacking, keys):
    dictionary = real_data / f"seerstat/case_listing_{name}.dic"
    cells = {name.split()[0]: values for name, values in LISTING.items()}
    cells["Race"] = ["Hispanic (All Races)", "Non-Hispanic Black"] * 4
    names = re.findall(r"Var\d+Name=(.*)", dictionary.read_text())
    table = pl.DataFrame({name: cells.get(name.split()[0], ["1", "2"] * 4) for name in names})
    table.write_csv(tmp_path / "export.txt", **options)
    usual = with_data(listing_keys(tmp_path / "export.txt"), dictionary=dictionary)
    assert lacking in refusal(usual)
    assert reading_of(usual | keys).table["race"].to_list() == ["Hispanic", "Black"] * 4
    manifest = cohort_of(usual | keys).manifest
    assert not [
        name for name in [*manifest.levels, *manifest.number_names] if re.match("Surv|Vital|SEER|RX|Chemo|Pat", name)
    ]


def test_a_blind_attribute_takes_every_field_that_states_it_along(tmp_path):
    keys = write_seer(tmp_path, 300)
    stating = {
        "race": {"RACE1V", "RAC_RECA", "RAC_RECY", "IHSLINK"},
        "origin": {"NHIADE", "ORIGRECB"},
        "sex": {"SEX"},
        "age": {"AGE_DX", "AGE_1REC", "YR_BRTH"},
    }
    usual, blind = cohort_of(keys).manifest, cohort_of(keys | {"group_blind": ["race", "sex", "age"]}).manifest
    assert {name: set(attribute.inputs) for name, attribute in usual.attributes.items()} == stating
    lost = {*usual.number_names, *usual.levels} - {*blind.number_names, *blind.levels}
    assert lost == stating["race"] | stating["sex"] | stating["age"]
    assert [name for name, attribute in blind.attributes.items() if attribute.inputs] == ["origin"]


def test_a_blind_attribute_of_an_export_takes_its_other_recodes_along(tmp_path):
    columns = {
        "Patient ID": range(12),
        "Survival months": [20, 70] * 6,
        "SEER cause-specific death classification": ["Dead", "Alive"] * 6,
        "Sex": ["Male", "Female", "Female"] * 4,
        "Age at diagnosis": range(50, 62),
        "Race recode (W, B, AI, API)": ["White", "White", "Black"] * 4,
        "Race/ethnicity": ["White", "White", "Black"] * 4,
        "Origin recode NHIA (Hispanic, Non-Hisp)": ["Non-Spanish-Hispanic-Latino"] * 12,
        "Grade": ["I", "II", "III"] * 4,
    }
    pl.DataFrame(columns).write_csv(tmp_path / "export.csv")
    data = {"format": "seerstat", "path": tmp_path / "export.csv", "site": "all", "years": "all"}
    manifest = cohort_of({"preset": "bcs", "data": data, "group_blind": ["race", "sex", "age"]} | FOLDS).manifest
    assert [*manifest.number_names, *manifest.levels] == ["Grade"]


def test_new_cases_need_neither_their_survival_nor_a_blind_attribute(tmp_path):
    table = pl.DataFrame(LISTING).sample(400, with_replacement=True, seed=0)
    table = table.with_columns(pl.int_range(400).alias("Patient ID"), pl.col("Sex", "^CS.*$").shuffle(1))
    table = table.with_columns(pl.col(RACE, "^Age.*$", "^Origin.*$").shuffle(2))
    table.write_csv(tmp_path / "export.csv")
    table.select("Sex", "^Age.*$", "^Origin.*$", "^CS.*$").write_csv(tmp_path / "new.csv")
    keys = {"group_blind": ["race"], "methods": [], "targets": [], "model": "logistic", "explain": False}
    results = run_study(listing_keys(tmp_path / "export.csv") | keys, tmp_path / "results")
    model = export(results.folder, tmp_path / "model", "original")
    assert model.predict(tmp_path / "new.csv").equals(model.predict(tmp_path / "export.csv").drop("patient"))
