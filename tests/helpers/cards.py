"""Reading a model card's figures."""

import re
from pathlib import Path


def card_figures(model: Path, group: str) -> dict[str, list[float]]:
    """By column of the card's results: the value, and the ends of its interval."""
    table = (model / "MODEL_CARD.md").read_text().partition("## Results by group")[2].splitlines()
    header, line = (next(row for row in table if row.startswith(f"| {first} |")) for first in ("Group", group))
    cells = zip(header.split("|"), line.split("|"), strict=True)
    return {title.strip(): [float(figure) for figure in re.findall(r"\d+\.\d+", cell)] for title, cell in cells}
