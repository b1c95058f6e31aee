"""Colours a block of code."""

import re

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

# A lexer is a set of regular expressions, and some take quadratic time or worse on odd text. So only the
# well-trodden ones run, and only on blocks of the size and shape that people write.
_LANGUAGES = (
    "bash c console cpp csharp css dart diff docker elixir go graphql html ini java javascript json jsx kotlin lua "
    "make nginx php postgresql powershell protobuf python ruby rust scala sql swift terraform toml tsx typescript "
    "xml yaml"
)
_MOST_CHARS = 6000
_ODD_SHAPE = re.compile(r"^.{300}|\s{120}", re.MULTILINE)
_ALIASES = {
    alias for _, aliases, *_ in get_all_lexers(plugins=False) if {*aliases} & {*_LANGUAGES.split()} for alias in aliases
}
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")


def highlighted(code: str, info: str) -> Markup:
    """The code as HTML. `info` is what follows its opening fence."""
    language = re.split(r"[\s,{:]", info.lower(), maxsplit=1)[0]
    if language not in _ALIASES or len(code) > _MOST_CHARS or _ODD_SHAPE.search(code):
        return escape(code)
    return Markup(highlight(code, get_lexer_by_name(language, stripnl=False, startinline=True), _FORMATTER))
