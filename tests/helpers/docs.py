"""The manual's pages, parsed."""

import re
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]


@cache
def tokens(path: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def blocks(page: str, *languages: str) -> list[Token]:
    return [token for token in tokens(ROOT / page) if token.type == "fence" and token.info in languages]


def save(block: Token, folder: Path) -> None:
    """A block that starts with a file's name is that file."""
    if named := re.match(r"# (\S+\.(?:py|yaml))\n", block.content):
        (folder / named[1]).write_text(block.content)
