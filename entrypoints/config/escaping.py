"""Others' text, made safe for a terminal or a log."""


def printable(text: str) -> str:
    """Escape text so that it cannot move the cursor, start a line or reverse the writing."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
