"""Renew the notebook from its guide. Python blocks become code cells, and the text between them Markdown cells."""

import json
import re
from pathlib import Path

GUIDE = Path(__file__).parent / "guides/validate-and-monitor.md"


def notebook(guide: str) -> str:
    cells = []
    for place, text in enumerate(re.split(r"^```python\n(.*?)^```$", guide, flags=re.MULTILINE | re.DOTALL)):
        cell = {"id": f"cell-{place}", "metadata": {}, "source": text.strip().splitlines(keepends=True)}
        if place % 2:
            cells.append(cell | {"cell_type": "code", "execution_count": None, "outputs": []})
        elif cell["source"]:
            cells.append(cell | {"cell_type": "markdown"})
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    content = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(content, indent=1, sort_keys=True) + "\n"


if __name__ == "__main__":
    GUIDE.with_suffix(".ipynb").write_text(notebook(GUIDE.read_text(encoding="utf-8")), encoding="utf-8")
