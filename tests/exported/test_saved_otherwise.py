"""New rows that were saved in another way than the study's, and a draft of such a file."""

import numpy as np
import polars as pl
import pytest
import yaml

import equiprog
from equiprog.cli.main import main
from equiprog.errors import InputError

CHANCE = np.random.default_rng(0)
LDH = CHANCE.integers(300, 2900, 200)
TABLE = pl.DataFrame(
    {
        "sex": CHANCE.choice(["F", "M"], 200),
        "ldh": LDH,
        "bp": [f"{high}/{high // 2}" for high in CHANCE.integers(100, 180, 200)],
        "died": (CHANCE.random(200) < LDH / 4000).astype(int),
    }
)
GERMAN = TABLE.with_columns(ldh=pl.Series([f"{value:,}".replace(",", ".") for value in LDH]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    study = {"outcome": "died", "groups": ["sex"], "methods": [], "model": "logistic", "explain": False}
    equiprog.run_study(study | {"protocol": {"folds": 3}}, folder / "results", data=TABLE)
    equiprog.export(folder / "results", folder / "model", method="original")
    GERMAN.write_csv(folder / "german.csv", separator=";")
    return folder


def test_predict_names_its_own_option_and_then_gives_the_same_risks(folder, capsys):
    model = equiprog.load_model(folder / "model")
    expected = model.predict(TABLE)["risk"].to_list()
    command = ["predict", str(folder / "model"), str(folder / "german.csv"), "--out", str(folder / "risks.parquet")]
    assert main(command) == 2
    assert "Set `--decimal` to `comma`" in capsys.readouterr().err
    assert main([*command, "--decimal", "comma"]) == 0
    assert pl.read_parquet(folder / "risks.parquet")["risk"].to_list() == expected
    assert model.reading(decimal="comma").predict(GERMAN)["risk"].to_list() == expected
    assert model.predict(TABLE[0])["risk"].item() == expected[0]
    for keys in {"decimal": ","}, {"decimals": "comma"}:
        with pytest.raises(InputError, match="decimal"):
            model.reading(**keys).predict(GERMAN)


def test_a_draft_asks_for_the_decimal_mark_and_runs_only_with_it(folder, capsys):
    study = folder / "study.yaml"
    assert main(["init", str(folder / "german.csv"), "--out", str(study)]) == 0
    assert yaml.safe_load(study.read_text(encoding="utf-8"))["data"]["decimal"] is None
    assert main(["check", str(study)]) == 2
    assert "`data.decimal`" in capsys.readouterr().err
    study.write_text(study.read_text(encoding="utf-8").replace("decimal:", "decimal: comma"), encoding="utf-8")
    assert main(["check", str(study)]) == 0
