"""The `seer-ascii` format: SEER's fixed-width research files, cut into fields by their SAS layout."""

import codecs
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow

from equiprog.arrays import Array, Mask
from equiprog.data.readers import seer
from equiprog.data.readers.files import Files, base_name, below, collect, find, is_collection
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.records import WHOLE, read_records
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import SeerAscii
from equiprog.errors import InputError

SITE_FILES = {"breast": "BREAST.TXT", "lung": "RESPIR.TXT"}
FIELD = r"\s*@\s*(\d{1,4})\s+(\w+)\s+\$?(?:char)?(\d{1,3})\."
ROLES = {"patient": "PUBCSNUM", "months": "SRV_TIME_MON", "cancer_death": "VSRTSADX", "age": "AGE_DX"}
ROLES |= {"site": "SITERWHO", "year": "YEAR_DX", "sex": "SEX", "race": "RAC_RECY", "origin": "ORIGRECB"}
# A first tumour's number says whether others followed, which nobody knew at the time.
FIRST_TUMOURS = {"00": "01", "60": "61"}

# The fields of the November 2016 layout that the paper's models read as categories, and those that they do not read.
CATEGORICAL = """
REG MAR_STAT RACE1V NHIADE SEX SEQ_NUM MDXRECMP PRIMSITE LATERAL HISTO2V BEHO2V HISTO3V BEHO3V GRADE REPT_SRC EOD10_SZ
EOD10_EX EOD10_PE EOD10_ND EOD_CODE TUMOR_1V TUMOR_2V TUMOR_3V CSEXTEN CSLYMPHN CSMETSDX CS1SITE CS2SITE CS3SITE CS4SITE
CS5SITE CS6SITE CS25SITE DAJCCT DAJCCN DAJCCM DAJCCSTG DSS1977S DSS2000S DAJCCFL CSVFIRST CSVLATES CSVCURRENT SITERWHO
ICDOTO9V ICDOT10V ICCC3WHO ICCC3XWHO BEHTREND HISTREC HISTRECB CS0204SCHEMA RAC_RECA RAC_RECY ORIGRECB HST_STGA AJCC_STG
AJ_3SEER SSS77VZ SSSM2KPZ FIRSTPRM ST_CNTY IHSLINK SUMM2K AYASITERWHO LYMSUBRWHO INTPRIM ERSTATUS PRSTATUS CSSCHEMA
CS8SITE CS10SITE CS11SITE CS13SITE CS15SITE CS16SITE VASINV INSREC_PUB DAJCC7T DAJCC7N DAJCC7M DAJCC7STG ADJTM_6VALUE
ADJNM_6VALUE ADJM_6VALUE ADJAJCCSTG CS7SITE CS9SITE CS12SITE HER2 BRST_SUB ANNARBOR CSMETSDXB_PUB CSMETSDXBR_PUB
CSMETSDXLIV_PUB CSMETSDXLUNG_PUB T_VALUE N_VALUE M_VALUE
"""
BARRED = {
    seer.BOOKKEEPING: "REC_NO TYPE_FU SRV_TIME_MON_FLAG",
    seer.OUTCOME: "SRV_TIME_MON VSRTSADX CODPUB CODPUBKM ODTHCLASS STAT_REC MALIGCOUNT BENBORDCOUNT",
}
WITHHELD = {
    "compound": "EOD13 EOD2 EOD4",
    "known after diagnosis": "DX_CONF",
    seer.TREATMENT: "SURGPRIF SURGSCOF SURGSITF NUMNODES NO_SURG SS_SURG SURGSCOP SURGSITE CSTSEVAL CSRGEVAL CSMTEVAL",
}
ALIKE = (
    ("sex", "SEX"),
    ("race", "RACE1V", "RAC_RECA", "RAC_RECY", "IHSLINK"),
    ("origin", "NHIADE", "ORIGRECB"),
    ("age", "AGE_DX", "AGE_DX code", "AGE_1REC", "AGE_1REC code", "YR_BRTH", "YR_BRTH code"),
)


def gather(source: SeerAscii) -> Files:
    wanted, found = SITE_FILES.get(source.site), list[tuple[Path, bytes]]()
    for path in source.path:
        texts = find(path, re.escape(wanted) if wanted else r"[^/]+\.txt")
        if not texts:
            raise InputError(f"{path.name} holds no {wanted or '.TXT file'}. Check `data.path`.")
        found += [((path if is_collection(path) else path.parent) / name, text) for name, text in texts.items()]
    # A release has a file of the same name in each registry's folder.
    depth = 2 if len({path.name for path, _ in found}) < len(found) else 1
    files = {"/".join(["path", *path.parts[-depth:]]): content for path, content in found}
    if len(files) < len(found):
        raise InputError("`data.path` leads to one registry's file twice. Give each once.")
    first = source.path[0]
    beside = [first] if is_collection(first) else first.parent.glob("*.sas")
    places = [source.layout] if source.layout else beside
    layouts = {f"layout/{base_name(name)}": sas for path in places for name, sas in find(path, r"[^/]+\.sas").items()}
    if len(layouts) != 1:
        raise InputError("Set `data.layout` to the release's .sas file, which says where each field lies.")
    return files | layouts | collect("cases", [source.cases] if source.cases else [], r"[^/]+\.csv", "CASES.csv")


@dataclass(frozen=True)
class Tumours:
    """The records of all files, as bytes."""

    blocks: dict[str, Array]  # by file: line × character
    layout: dict[str, tuple[int, int]]  # by field: its start and its width

    def field(self, name: str, keep: Mask | None = None) -> pl.Series:
        """As text, so that a code such as C509 survives. Blank is null."""
        start, width = self.layout[name]
        cells = np.concatenate([block[:, start : start + width].view(f"V{width}") for block in self.blocks.values()])
        cells = cells if keep is None or keep.all() else cells[keep]
        written = pyarrow.Array.from_buffers(pyarrow.binary(width), len(cells), [None, pyarrow.py_buffer(cells)])
        if name == "PUBCSNUM":
            return pl.Series(name, written).cast(pl.String).str.strip_chars().replace("", None)
        # Arrow tells numbers apart faster than bytes.
        coded = written.view(f"uint{8 * width}" if width in (1, 2, 4, 8) else written.type).dictionary_encode()
        labels = [label.decode().strip() or None for label in coded.dictionary.view(written.type).to_pylist()]
        return seer.coded(labels).alias(name)[pl.Series(coded.indices.to_numpy().view(np.uint32))]

    def numbers(self, name: str) -> pl.Series:
        written = self.field(name)
        numbers = written.cast(pl.String).cast(pl.UInt64, strict=False)
        unreadable = (numbers.is_null() & written.is_not_null()).to_numpy()
        for file, block in self.blocks.items():
            if unreadable[: len(block)].any():
                raise InputError(
                    f"{file}, line {unreadable.argmax() + 1}: {name} is not a number. "
                    "Check that the layout is of the same release as the data."
                )
            unreadable = unreadable[len(block) :]
        return numbers


def read(files: Files, source: SeerAscii, study: CohortSettings) -> Reading:
    [(layout_name, layout_text)] = below("layout", files).items()
    layout = _layout(layout_name, bytes(layout_text).decode("latin-1"))
    absent = {role: field for role, field in ROLES.items() if field not in layout}
    if "REG" not in layout:
        absent["patient"] = "REG" if "PUBCSNUM" in layout else "PUBCSNUM and REG"
    seer.require_fields(absent, source, study)
    length = max(start + width for start, width in layout.values())
    tumours = Tumours({name: _lines(name, file, length) for name, file in below("path", files).items()}, layout)
    for name in (name for name in layout if name in (*seer.SENTINELS, "SRV_TIME_MON")):
        tumours.numbers(name)  # a layout of another release shows first in these
    keep, left_out = _choose(tumours, below("cases", files), source)

    fields = {name: tumours.field(name, keep) for name in layout}
    columns = _roles(fields)
    if "VSRTSADX" in fields:
        # Cause 0 is "alive or dead of another cause". The code for dead is 4, or 0 in later releases.
        cause = fields["VSRTSADX"].cast(pl.String)
        other_death = (
            (cause == "0") & fields["STAT_REC"].cast(pl.String).is_in(["0", "4"]) if "STAT_REC" in fields else None
        )
        columns["cancer_death"] = seer.with_other_deaths(columns["cancer_death"], other_death, study)
    fields.pop("PUBCSNUM", None)
    if "SEQ_NUM" in fields:
        fields["SEQ_NUM"] = seer.recoded(fields["SEQ_NUM"], lambda code: FIRST_TUMOURS.get(code.zfill(2), code))
    for name in [name for name in fields if name in seer.SENTINELS]:
        fields |= {column.name: column for column in seer.measured(fields[name], seer.SENTINELS[name])}
    table = pl.DataFrame(fields | columns)
    known = {*CATEGORICAL.split(), *seer.SENTINELS, *(f"{name} code" for name in seer.SENTINELS)}
    withheld = {name: "not in the November 2016 layout" for name in fields if name not in known}
    withheld |= _by_field(WITHHELD, table) | dict.fromkeys(columns, "repeats a field")
    return Reading(
        table,
        positions=np.flatnonzero(keep),
        left_out=left_out,
        withheld=seer.constant_columns(table) | withheld,
        barred=_by_field(BARRED | {"outcome": "months cancer_death", "patient": "patient"}, table),
        categorical=tuple(table.select(pl.selectors.enum()).columns),
        recoded={"race": "RAC_RECY"},
        alike=ALIKE,
    )


def _by_field(reasons: dict[str, str], table: pl.DataFrame) -> dict[str, str]:
    return {name: reason for reason, names in reasons.items() for name in names.split() if name in table.columns}


def _layout(name: str, text: str) -> dict[str, tuple[int, int]]:
    layout = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("@"):
            match = re.match(FIELD, line, re.IGNORECASE)
            if not match or not int(match[1]) or not int(match[3]) or match[2].upper() in layout:
                raise InputError(f"{name}, line {number}: it is not a new field, as in '@ 25 AGE_DX $char3.'.")
            layout[match[2].upper()] = int(match[1]) - 1, int(match[3])
    if not layout:
        raise InputError(f"{name} has no field such as '@ 25 AGE_DX $char3.'. Check `data.layout`.")
    return layout


def _lines(name: str, content: bytes | memoryview, length: int) -> Array:
    """Line × character, without a copy where the file is as SEER wrote it."""
    characters = np.frombuffer(content, np.uint8)
    for ending in b"\r\n", b"\n":
        if len(characters) and len(characters) % (length + len(ending)) == 0:
            block = characters.reshape(-1, length + len(ending))
            if (block[:, length:] == list(ending)).all() and _printable(block[:, :length]):
                return block
    lines = bytes(content).removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n\x1a").splitlines() or [b""]
    for number, line in enumerate(lines, 1):
        if len(line) != length:
            raise InputError(
                f"{name}, line {number}: it has {len(line):,} characters, and the layout has {length}. "
                "Check that the file is whole and unedited, and that `data.layout` is of the same release."
            )
    block = np.frombuffer(b"".join(lines), np.uint8).reshape(-1, length)
    if not _printable(block):
        number = next(number for number, line in enumerate(block, 1) if not _printable(line))
        raise InputError(f"{name}, line {number}: it holds a byte that is not ASCII text. Fetch the file again.")
    return block


def _printable(characters: Array) -> bool:
    return bool(characters.min() >= ord(" ") and characters.max() <= ord("~"))


def _choose(tumours: Tumours, cases: Files, source: SeerAscii) -> tuple[Mask, dict[str, int]]:
    if not cases:
        return seer.select_cases(
            source,
            sum(map(len, tumours.blocks.values())),
            lambda: tumours.numbers("SITERWHO") == seer.SITE_CODES[source.site],
            lambda: tumours.numbers("YEAR_DX"),
        )
    keys = {"Patient ID": "PUBCSNUM", "Record number": "REC_NO"}
    if not set(keys.values()) <= tumours.layout.keys():
        raise InputError("A case list needs the fields PUBCSNUM and REC_NO, which the layout does not have.")
    listed = read_records(cases, dict.fromkeys(keys, WHOLE))
    wanted = listed.table.to_struct()
    present = pl.DataFrame({key: tumours.numbers(name) for key, name in keys.items()}).cast(pl.Int64).to_struct()
    listed.refuse(
        ~wanted.is_in(present.implode()), "no record has this case. Give every registry's file in `data.path`."
    )
    if not (keep := present.is_in(wanted.implode()).to_numpy()).any():
        raise InputError(f"{listed.names[0]} lists no case. Check `data.cases`.")
    return keep, {"Not in the case list": int((~keep).sum())}


def _roles(fields: dict[str, pl.Series]) -> dict[str, pl.Series]:
    def named(meanings: Mapping[str, str | None]) -> Callable[[pl.Series], pl.Series]:
        return lambda codes: seer.recoded(codes, lambda code: meanings.get(code, f"code {code}"))

    makers: dict[str, Callable[[pl.Series], pl.Series]] = {
        # An id is unique only within its registry.
        "patient": lambda ids: fields["REG"].cast(pl.String).fill_null("") + "-" + ids if "REG" in fields else ids,
        "months": lambda months: seer.measured(months, seer.UNKNOWN_MONTHS)[0],
        "cancer_death": lambda cause: cause.cast(pl.String).eq_missing("1").cast(pl.Int8),
        "sex": named(seer.SEXES),
        "race": named(seer.RACES),
        "origin": named(seer.ORIGINS),
        "age": lambda age: seer.measured(age, seer.SENTINELS["AGE_DX"])[0],
    }
    return {role: make(fields[ROLES[role]]) for role, make in makers.items() if ROLES[role] in fields}
