"""What a failing disk, or a copy that is cut short, does to stored bytes."""

import re


def cut_short(content):
    return content[: 2 * len(content) // 3]


def zeroed(content):
    """From the first byte past the middle that is not zero already."""
    start = re.compile(rb"[^\0]").search(content, len(content) // 2).start()
    return content[:start] + bytes(len(content[start : start + 16])) + content[start + 16 :]


def one_digit_changed(content):
    """The first digit of the last number that is no checksum, so that JSON and CSV stay valid."""
    *_, last = re.finditer(rb'(?<![\w.])(?<!"crc32": ")\d', content)
    return content[: last.start()] + (b"3" if last[0] == b"2" else b"2") + content[last.end() :]


DAMAGES = cut_short, zeroed, one_digit_changed


def one_of_each_kind(keys):
    """The cohort, a model, an evaluation and so on, by the name of the kind."""
    return {"cohort" if key.endswith("/cohort") else key.split("/")[-2]: key for key in keys if "/cohorts/" in key}
