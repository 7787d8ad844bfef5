"""Renew report.png, the README's picture: the first screen of the demo's report. It needs `chromium` on PATH."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(Path(sys.argv[1], "report.html").resolve().as_uri())
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")

picture.quantize(dither=Image.Dither.NONE).save(Path(__file__).with_name("report.png"), optimize=True)
