"""A SEER*Stat export and its dictionary, as a table of labels."""

import configparser
import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from equiprog.data.readers.table import read_table
from equiprog.data.sources import EVERY_COLUMN, DataSource, SeerStat
from equiprog.errors import InputError

DELIMITERS = {"tab": "\t", "comma": ",", "space": " ", "semicolon": ";"}


@dataclass(frozen=True)
class Dictionary:
    kind: str = "Case Listing"
    options: dict[str, str] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    bases: dict[str, str] = field(default_factory=dict)  # a user-defined variable: the one it is made from
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # by variable; the codes are mere positions


def read_dictionary(name: str, content: bytes) -> Dictionary:
    parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string("\n".join(map(str.strip, content.decode("utf-8-sig", "replace").splitlines())))
    except configparser.Error as error:
        line = getattr(error, "lineno", 1)
        raise InputError(f"{name}, line {line}: it is not a SEER*Stat dictionary. Export it again.") from None
    sections = {title: {key: value or "" for key, value in parser.items(title)} for title in parser.sections()}
    variables = next((section for title, section in sections.items() if title.endswith("Variables")), {})
    numbered = {int(match[1]): variables[key] for key in variables if (match := re.fullmatch(r"var(\d+)name", key))}
    if sorted(numbered) != list(range(1, max(len(numbered), 1) + 1)):
        raise InputError(f"{name} does not list its variables from Var1Name on. Export it again.")
    return Dictionary(
        sections.get("Session Options", {}).get("type", "Case Listing"),
        sections.get("Export Options", {}),
        [numbered[number] for number in sorted(numbered)],
        {variable: variables.get(f"var{number}base", "") for number, variable in numbered.items()},
        {title.removeprefix("Format="): section for title, section in sections.items() if title.startswith("Format=")},
    )


def read_export(content: bytes, dictionary: Dictionary, source: SeerStat) -> pl.DataFrame:
    options, names = dictionary.options, dictionary.names
    delimiter = source.delimiter or DELIMITERS.get(options.get("field delimiter", ""))
    headless = options.get("variable names included") == "false"
    if headless:
        content = (delimiter or "\t").join(f'"{number}"' for number in range(len(names))).encode() + b"\n" + content
    literal = options.get("missing character", "")
    missing = dict(source.missing_by_column)
    if literal.startswith('"'):
        missing[EVERY_COLUMN] = (*missing.get(EVERY_COLUMN, ()), literal.strip('"'))
    options_given = source.model_dump(include={"decimal", "encoding"})
    how = DataSource(path=Path("export.txt"), missing=missing, delimiter=delimiter, **options_given)
    table = read_table(content, how)
    if headless and table.width == len(set(names)) == len(names):
        table.columns = names
    if names and [name.split() for name in table.columns] != [name.split() for name in names]:
        raise InputError(f"Its columns are not the {len(names)} that the dictionary lists. Use the export's own .dic.")
    if options.get("variable format") != "numeric":
        return table
    if not dictionary.labels:
        raise InputError(
            "The export is numeric, but its dictionary has no labels for the codes. Export it with labels."
        )
    return pl.DataFrame([_decoded(codes, dictionary.labels.get(codes.name)) for codes in table])


def _decoded(codes: pl.Series, labels: dict[str, str] | None) -> pl.Series:
    if labels is None:
        return codes
    decoded = codes.replace_strict(labels, default=None, return_dtype=pl.String)
    if (unlisted := decoded.is_null() & codes.is_not_null()).any():
        raise InputError(
            f"{codes.name!r} has a code that the dictionary lacks, first in row {unlisted.arg_true()[0] + 1}. "
            "Use the export's own .dic."
        )
    return decoded.replace("Blank(s)", None)
