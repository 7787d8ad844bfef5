"""The lines that programs print around a table: comments, prompts, rules and counts of rows."""

import re

import polars as pl

from equiprog import limits
from equiprog.data.readers.layout import COMMENT_SIGNS
from equiprog.data.readers.unpacking import DELIMITERS
from equiprog.errors import InputError

_PROMPT = rb"(?:SQL>|mysql>|sqlite>|MariaDB \[\S*\]>|\w{1,63}=[#>] )"
# The last are the further lines of a statement, as SQL*Plus numbers them and as MySQL marks them.
COMMENT = re.compile(rb'[ \t]*(?:"?[#%*]|-- +\w|//|/\*|```|' + _PROMPT + rb")[^\r\n]*[\r\n]+")
CONTINUED = re.compile(rb"(?:  \d[ *] [A-Za-z ]|    -> )[^\r\n]*[\r\n]+")
ROW_COUNT = re.compile(
    rb"\((\d{1,12}) [^\d,;|\t\r\n]{3,40}\)|(\d{1,12}) (?:rows?|records?|record\(s\)|row\(s\)) "
    rb"(?:selected|in set|affected|returned|fetched)[^;|\t]{0,60}",
    re.IGNORECASE,
)
CLOSING = re.compile(
    _PROMPT + rb".*|(?:Completion time|Time|Elapsed): [-+:.,()\dTms ]+|Bye|Warning: Null value is eliminated.*"
    rb"|```|# [^,;|\t]*"
    # SQL Server's completion time, in any language.
    rb"|[^,;|\t\d]{1,30}: \d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}[-+][\d:]{5}"
)
BARS = "│┃"
CORNERS = "┌┬┐├┼┤└┴┘╭╮╰╯"
RULE = rf"[-=─━+|:,;\t {CORNERS}]*"
TOP_BYTES, LAST_BYTES, TOP_LINES = 1 << 18, 2000, 50


def without_comments(content: bytes) -> bytes:
    """The last comment stays if it has the fields of the line below, since a header may start with # too."""
    start = last = len(content) - len(content.lstrip(b"\r\n")) if content[:1] in b"\r\n" else 0
    prompted = False
    while found := COMMENT.match(content, start) or (CONTINUED.match(content, start) if prompted else None):
        prompted = prompted or re.match(_PROMPT, found[0]) is not None
        last, start = start, found.end()
    if start == last:
        return content
    below = re.split(rb"[\r\n]", content[start : start + TOP_BYTES], maxsplit=1)[0]
    comment, below = (re.sub(rb'"[^"]*"', b"x", line) for line in (content[last:start], below))
    counts = [(comment.count(delimiter), below.count(delimiter)) for delimiter in DELIMITERS.encode()]
    # R leaves out the name of its row names, and some exports end each row with a delimiter.
    alike = any(above and under - above in (0, 1) for above, under in counts)
    if not any(under for _, under in counts):
        alike = len(comment.split()) == len(below.split())
    may_be_header = alike and content[last:start].lstrip(b' \t"')[:1].decode() in COMMENT_SIGNS
    return content[last if may_be_header else start :]


def without_footer(content: bytes) -> tuple[bytes, int | None]:
    """With the number of rows that the footer states."""
    # Windows' `copy` ends the files that it joins with Ctrl-Z.
    content = content.removesuffix(b"\x1a")
    end, stated = len(content), None
    cut = end
    for line in reversed(content[-LAST_BYTES:].splitlines(keepends=True)[1:]):
        text = line.strip().rstrip(b",;")
        if counted := ROW_COUNT.fullmatch(text):
            stated = int(counted[1] or counted[2])
        elif text and not CLOSING.fullmatch(text):
            break
        end -= len(line)
        cut = end if text else cut
    return content[:cut], stated


def without_rules(content: bytes) -> tuple[bytes, str | None]:
    """With the delimiter, if the rules settle it."""
    top = content[:TOP_BYTES].splitlines()[:TOP_LINES]
    ruled = (line.decode(errors="replace") for line in top if b"--" in line or b"==" in line or "─".encode() in line)
    if not any(re.fullmatch(RULE, line) for line in ruled):
        return content, None
    text = content.decode().replace("\f", "").replace("\r\n", "\n").replace("\r", "\n")
    lines = pl.Series([text]).str.split("\n").explode()
    is_rule = lines.str.contains(rf"^{RULE}$") & lines.str.contains("--|==|─|━")
    # A rule that parts the columns, unlike one that underlines a title.
    parted = (is_rule & lines.str.contains(r"[-=─━][^-=─━]+[-=─━]")).arg_true()
    if parted.is_empty() or parted[0] >= TOP_LINES:
        return _joined(lines.filter(~is_rule)), None
    first = parted[0]
    rule = lines[first].rstrip()
    if re.fullmatch(r"[-= ]+", rule):
        return _from_fixed_widths(lines, is_rule, first)
    delimiter = next((sign for sign in ",;\t" if sign in rule), "|")
    if delimiter == "|":
        lines = lines.str.replace_all(f"[{BARS}]", "|")
    fields = len(re.findall(rf"[+|,;\t{CORNERS}]", rule))
    as_wide = (lines[:first].str.count_matches(delimiter, literal=True) == fields).arg_true().to_list()
    boxed = delimiter == "|" and rule.lstrip()[0] in f"+|{CORNERS}"
    if as_wide != [first - 1] and (as_wide or not boxed):
        # It is neither under the header nor the top of a box, so it is a row whose cells are dashes.
        return content, None
    start = first - 1 if as_wide else first
    ruled_lines = is_rule if delimiter == "|" else lines == lines[first]
    lines = lines[start:].filter(~ruled_lines[start:])
    if boxed:
        lines = lines.str.replace_all(r"^\s*\||\|\s*$", "")
    if delimiter == "|":
        # Between bars, a quotation mark is text like any other.
        quoted = '"' + lines.str.replace_all('"', '""').str.replace_all("|", '"|"', literal=True) + '"'
        lines = quoted.zip_with(lines.str.contains('"'), lines)
    return _joined(lines), delimiter


def _from_fixed_widths(lines: pl.Series, is_rule: pl.Series, first: int) -> tuple[bytes, str | None]:
    """Each run of dashes is as wide as its column. So a cell may be empty, or have spaces."""
    if not first or any(delimiter in lines[first - 1] for delimiter in ",;|"):
        return _joined(lines.filter(~is_rule)), None
    if lines[first:].filter(is_rule[first:]).str.strip_chars().n_unique() > 1:
        raise InputError(
            "Its rows are wrapped over several lines. Export it as CSV, or with a line size that holds a whole row."
        )
    starts = [run.start() for run in re.finditer(r"[-=]+", lines[first])]
    limits.require_table_size(len(lines) - 2, len(starts))
    rows = lines[first - 1 :].filter(~is_rule[first - 1 :])
    if rows.str.contains("\t", literal=True).any():
        # SQL*Plus pads with tabs.
        rows = pl.Series([row.expandtabs() for row in rows])
    line = pl.first()
    gaps = rows.to_frame().select(
        line.str.slice(start - 1, 1).is_in(["", " "]).all().alias(str(start)) for start in starts[1:]
    )
    if not all(gaps.row(0)):
        raise InputError("Its cells do not line up with the dashes below the header. Export it as CSV.")
    spans = zip([0, *starts[1:]], [*starts[1:], None], strict=True)
    cells = rows.to_frame().select(
        line.str.slice(start, end and end - start).str.strip_chars().alias(str(start)) for start, end in spans
    )
    return cells.write_csv(separator="\t", include_header=False).encode(), "\t"


def _joined(lines: pl.Series) -> bytes:
    return str(lines.str.join("\n").item()).encode() + b"\n"
