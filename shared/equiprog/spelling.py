"""When two names or labels are the same one."""

import unicodedata


def as_typed(argument: str) -> str:
    """Under an ASCII locale, Python leaves the other letters of an argument or a file's name as their UTF-8 bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def folded(label: str) -> str:
    """A key for comparing labels: it ignores case, spacing, a closing full stop and how accents are encoded."""
    # Spaces of no width come with text that is pasted from a web page.
    visible = label.replace("\u200b", "").replace("\ufeff", "")
    text = " ".join(unicodedata.normalize("NFKC", visible).casefold().split())
    return text[:-1] if text.endswith(".") and text[-2:-1].isalnum() else text
