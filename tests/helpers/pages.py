"""A report's text and tables, as a reader meets them; and a browser to open it in."""

import html
import os
import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")


def section(page, anchor):
    return page.split(f'<section id="{anchor}"')[1].split(">", 1)[1].split("</section>")[0]


def text_of(markup):
    """Without its charts and styles."""
    plain = re.sub(r"(?s)<(svg|style).*?</\1>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", re.sub(r"</?(strong|code|a)\b[^>]*>", "", plain))).split())


def tables_of(markup):
    """Each as its rows of (column, text, attributes), by the row's name: "all", "sex=F", or its label."""
    for table in re.findall(r"(?s)<table.*?</table>", markup):
        head, body = table.split("</thead>") if "</thead>" in table else ("", table)
        columns = [text_of(cell) for cell in re.findall(r"(?s)<t[hd]\b[^>]*>(.*?)</t[hd]>", head.split("<tr")[-1])][1:]
        rows, heading = {}, ""
        for row in body.split("<tr")[1:]:
            label = text_of(re.search(r"(?s)<th[^>]*>(.*?)</th>", row)[1])
            if "rowgroup" in row:
                heading = label
                continue
            name = "all" if label == "Everyone" else f"{heading}={label}" if heading else label
            cells = re.findall(r"(?s)<td([^>]*)>(.*?)</td>", row)
            rows[name] = [(column, text_of(text), marks) for column, (marks, text) in zip(columns, cells, strict=False)]
        yield rows


def missing(message):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(message)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium")):
        missing("THE REPORT WAS NOT OPENED IN A BROWSER. Install chromium, and put it on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def serious_violations(page):
    """Of axe-core's rules, with every fold open."""
    if not AXE.is_file():
        missing("THE REPORT'S ACCESSIBILITY WAS NOT CHECKED. Install npm, and run `make axe`.")
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    page.evaluate(AXE.read_text(encoding="utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [(rule["id"], rule["nodes"][0]["html"][:200]) for rule in found if rule["impact"] in ("serious", "critical")]
