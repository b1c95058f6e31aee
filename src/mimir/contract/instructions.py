"""Mimir's marked block in an instruction file such as AGENTS.md."""

BEGIN = "<!-- mimir:begin (written by `mimir connect`, which replaces this block) -->"
END = "<!-- mimir:end -->"


def with_block(text: str, content: str) -> str:
    """Raises ValueError if only one of the marks is left, since the block's extent is then anyone's guess."""
    newline = "\r\n" if "\r\n" in text else "\n"
    block = f"{BEGIN}\n{content}{END}".replace("\n", newline)
    if span := _span(text):
        return text[: span[0]] + block + text[span[1] :]
    if BEGIN in text or END in text:
        raise ValueError("its mimir:begin and mimir:end marks are not a pair")
    if not text or text.endswith("\n"):
        return f"{text}{newline if text else ''}{block}{newline}"
    return f"{text}{newline}{newline}{block}"


def without_block(text: str) -> str:
    if not (span := _span(text)):
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    before, after = text[: span[0]], text[span[1] :]
    if before.endswith(2 * newline):
        return before.removesuffix(2 * newline) + after
    return before + after.removeprefix(newline)


def _span(text: str) -> tuple[int, int] | None:
    end = text.find(END)
    start = text.rfind(BEGIN, 0, max(end, 0))
    return (start, end + len(END)) if start >= 0 else None
