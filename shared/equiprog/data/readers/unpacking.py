"""Compressed files, measured as they are unpacked: a small one may hold more than the limits allow."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from statistics import median_low
from typing import IO, Any

import numpy as np

from equiprog import limits

BAD_ARCHIVE = (
    *(EOFError, RuntimeError, ValueError, gzip.BadGzipFile),
    *(lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error),
)
COMPRESSIONS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DELIMITERS = ",;\t|"
PIECE, KEPT_UNMEASURED = 1 << 20, 256 << 20
CACHED_BYTES = 1 << 17  # so many fit the processor's cache


def decompressed(content: bytes, suffix: str, is_text: bool) -> bytes:
    return unpacked(lambda: COMPRESSIONS[suffix](io.BytesIO(content)), is_text)


def unpacked(open_file: Callable[[], IO[bytes]], is_text: bool) -> bytes:
    """No size that a file states can be trusted, so a large one is first measured without being kept."""
    text, kept, size = _TextSize(), io.BytesIO(), 0
    with open_file() as file:
        while piece := file.read(PIECE):
            if not size and len(piece) < PIECE:
                return piece
            size += len(piece)
            limits.FILE_BYTES.require(size, "Unpacked, it")
            if is_text:
                text.require_with(piece)
            if size <= KEPT_UNMEASURED:
                kept.write(piece)
            else:
                kept.close()
    if not kept.closed:
        return kept.getvalue()
    with open_file() as file:
        return file.read(size)


class _TextSize:
    def __init__(self) -> None:
        self.returns = self.feeds = self.open_line = self.width = 0

    def require_with(self, piece: bytes) -> None:
        if not self.width:
            top = [re.sub(rb'"[^"]*"', b"", line) for line in piece.splitlines()[:100]]
            self.width = 1 + median_low(max(map(line.count, DELIMITERS.encode())) for line in top)
        self.returns += count_byte(piece, ord("\r"))
        self.feeds += count_byte(piece, ord("\n"))
        limits.require_table_size(max(self.returns, self.feeds) - 1, self.width)
        last_end = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
        self.open_line = len(piece) - 1 - last_end if last_end >= 0 else self.open_line + len(piece)
        limits.LINE_BYTES.require(self.open_line, "Unpacked, a line of it")


def count_byte(content: bytes, byte: int) -> int:
    """Several times as fast as `bytes.count`."""
    if byte not in content:
        return 0
    codes, step = np.frombuffer(content, np.uint8), CACHED_BYTES
    return sum(int(np.count_nonzero(codes[start : start + step] == byte)) for start in range(0, len(codes), step))
