"""Text from a data file must not steer the terminal that shows it."""

import re
from typing import Any, TextIO

# Control characters, less the tab and the line feed, and those that reverse the direction of what follows.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With each control character spelt out, as in Python's strings."""
    return CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


class PrintableStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
