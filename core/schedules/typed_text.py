"""A phrase or a rule, without what a keyboard, a chat or a word processor has added to it."""

import unicodedata

_AROUND = " \t\r\n\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"


def plain(text: str) -> str:
    """Without invisible characters, the quotes around it and a full stop after it."""
    text = unicodedata.normalize("NFKC", text)
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return text.lstrip(_AROUND).rstrip(_AROUND + ".!")
