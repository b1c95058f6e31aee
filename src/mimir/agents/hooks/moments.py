"""Recognises the prompts that teach something durable: a correction, or a request to remember."""

import re
from typing import Literal

PromptMoment = Literal["correction", "remember"]

_READ_CHARS = 2000
_FEWEST_WORDS = 3  # a bare "no" teaches nothing
_QUOTED = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*|\"[^\"\n]*\"", re.DOTALL | re.MULTILINE)
_SENTENCE = re.compile(r"[^\s].*?(?:[.!?;:]+(?=\s)|$)", re.MULTILINE)
_LEAD_IN = r"^(?:(?:ok(?:ay)?|oh|ah|hey|hmm+|ugh|and|also|but|so|please|just|btw|fyi|wait|actually)\b[\s,.!-]*)*"
_REMEMBER = re.compile(
    rf"""{_LEAD_IN}(?:
        (?:(?:can|could|will)\ you\ (?:please\ )?)?(?:remember|memori[sz]e)\b(?!\ (?:when|me|how|what|the\ time)\b)
      | (?:don't|do\ not|never)\ forget(?:\ that\b|[:,]|\ we\b)
      | note(?:\ that\b|\ for\ (?:later|yourself)|\ to\ self)|next\ time\b|i\ (?:always\ )?prefer\b
      | our\ (?:convention|rule|policy|standard)\ is\b|in\ this\ (?:repo|repository|project|codebase|team),?\ we\b
      | (?:keep|bear)\ (?:this\ |that\ )?in\ mind
      | (?:always|never)\ (?!mind|seen|heard|had|got|been)[a-z]+(?<![a-rt-z]s)(?<!ed)\b
    )
    | \b(?:from\ now\ on|going\ forward|for\ (?:future\ reference|next\ time|the\ future)|in\ (?:the\ )?future,)
    | \b(?:remember\ (?:this|that)\b(?!\ (?:time|bug))|make\ a\ note|note\ (?:this|that|it)\ down)
    | \b(?:save|add|put|store|write)\ (?:this|that|it)\ (?:\w+\ )?(?:to|in|into)\ (?:your\ |the\ )?(?:memory|mimir)\b
    """,
    re.VERBOSE,
)
_CORRECTION = re.compile(
    rf"""{_LEAD_IN}(?:
        (?:no|nope|nah|wrong|incorrect|correction|stop)(?:\ no)*(?:\s*[,.!:;—–]|\ -)(?!\s*(?:thanks|thank\ you
            |(?:that|it)(?:'s|\ is)\ (?:all|fine|it|ok)|go\ ahead|not\ (?:yet|now)|leave\ it|nothing|all\ good
            |i'm\ good|i\ (?:haven't|don't\ think)))
      | no\ (?:no|don't|do\ not|use|we|you|not|that|it's|i\ meant?)\b
      | not\ (?:like\ that|that\ way|there|quite)\b
      | stop\ [a-z]+ing\b
      | wrong\ [a-z]+(?:[,.!:;]|\ again|$)
      | we\ (?:never|always|use|no\ longer|(?:don't|do\ not)\ (?:use|do|allow|commit|put|write|edit))\b
      | (?:don't|do\ not)\ (?:ever\b|do\ (?:that|it)|.*\b(?:instead|again|here|in\ this\ (?:repo|project|codebase))\b)
      | (?:don't|do\ not)\ .*[,;—]\ ?(?:we|our)\b
      | (?:don't|do\ not)\ use\ .*\buse\b
      | (?:(?:you|it|that)\ should\ )?(?:use|be)\ (?:\S+\ ){{0,3}}\S+(?:,\ not|\ instead\ of|\ rather\ than)\ \S
      | (?:that|this|it)(?:'s|\ is|\ was)\ (?:still\ |just\ |all\ )?(?:wrong|incorrect|outdated|deprecated|the\ old)\b
      | (?:that|this)\ won't\ work\b
    )
    | ^actually\b(?!.*\bnever\ mind).*\b(?:we|not|instead|should|must|it's|is)\b
    | \b(?:that|this|it)(?:'s|\ is|\ was)\ (?:still\ |just\ |all\ )?
        (?:the\ wrong|not\ (?:right|correct|how|what|where|the\ way))\b
    | \b(?:that|this)\ isn't\ (?:right|correct|how|what|where|the\ way)\b
    | \byou(?:'re|\ are)\ (?:wrong|mistaken|not\ supposed|using\ the\ wrong)
    | \byou\ (?:should(?:n't|\ not)?\ have|should\ never|forgot|missed|keep\ [a-z]+ing
        |got\ (?:it|that|this)\ wrong|\w+\ the\ wrong)\b
    | \bi(?:'ve|\ have)?\ (?:already\ |just\ )?
        (?:told\ you|said\ (?:to|use|not|no|don't|never)|asked\ you\ (?:to|not))\b
    | [,—]\ ?we\ (?:never|always|no\ longer|(?:don't|do\ not)\ use)\b
    | \bwe\ use\ .*\b(?:not|instead|never)\b
    """,
    re.VERBOSE,
)
_REPROACH = re.compile(r"\bwhy (?:did|are|would) you\b.*\b(?:instead|again)\b|\bhow many times (?:do|have|must) i\b")
_SPEAKS_OF_MEMORY = re.compile(r"\b(?:i|you|we|to|should|will|must|not|cannot|\w+n't) remember\b")
# What agents put in a prompt themselves: other hooks' text, the state of the editor, a finished background task.
_AGENTS_TEXT = re.compile(
    r"<(hook_context|system-reminder|task-notification|ide_\w+|(?:environment|session)_context|local-command-\w+)>.*?(?:</\1>|\Z)",
    re.DOTALL,
)
_WHOLLY_QUOTED = re.compile(r'"(?:\\"|[^"])*+"')


def typed_by_user(prompt: str) -> str:
    """The prompt without what an agent added, such as the quotation marks that `opencode run` puts around it."""
    text = _AGENTS_TEXT.sub("", prompt).strip()
    return text[1:-1].replace('\\"', '"') if _WHOLLY_QUOTED.fullmatch(text) else text


def prompt_moment(prompt: str) -> PromptMoment | None:
    """Reads English only. Code, quotations and questions do not count."""
    text = _QUOTED.sub("…", prompt[:_READ_CHARS].lower().replace("’", "'"))
    if len(text.split()) < _FEWEST_WORDS:
        return None
    sentences = _SENTENCE.findall(text)
    statements = [sentence for sentence in sentences if not sentence.endswith("?") or "you remember" in sentence[:20]]
    for sentence in statements:
        if (found := _REMEMBER.search(sentence)) and (not found.start() or not _SPEAKS_OF_MEMORY.search(sentence)):
            return "remember"
    # The whole text too, so that "No. Thanks." is read as one.
    is_correction = _CORRECTION.match(text) or any(map(_CORRECTION.search, (s for s in statements if " " in s)))
    return "correction" if is_correction or _REPROACH.search(text) else None
