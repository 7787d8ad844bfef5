"""Renew report.png, the README's picture, from the demo's results folder. It needs `chromium` on PATH."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

EXCERPTS = "h1", ".verdicts li", ".advice", "#corrections figure"
GAP = 12

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1000, "height": 1000})
    page.goto(Path(sys.argv[1], "report.html").resolve().as_uri())
    shots = [Image.open(io.BytesIO(page.locator(part).first.screenshot())) for part in EXCERPTS]

size = max(shot.width for shot in shots) + 2 * GAP, sum(shot.height + GAP for shot in shots) + GAP
picture, top = Image.new("RGB", size, "white"), GAP
for shot in shots:
    picture.paste(shot, (GAP, top))
    top += shot.height + GAP
picture.quantize(method=Image.Quantize.FASTOCTREE).save(Path(__file__).with_name("report.png"), optimize=True)
