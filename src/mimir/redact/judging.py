"""Telling a secret from the words, identifiers and placeholders that stand where one could."""

import re
from functools import lru_cache

from mimir.redact.rules import STAND_INS, Strength

# For each letter, those that commonly follow it. These pairs make up 97.5% of those in technical English.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwyz b:aeilorsuy c:acehiklorstuy d:abdegilmorsuy e:abcdefghilmnopqrstuvwxy f:aefilortuy "
    "g:aeghilnorsu h:aeiortu i:abcdefglmnoprstvxz j:eo k:aeisu l:adeilostuvy m:abdeilmopsu n:acdefgiklnostuvy "
    "o:abcdfgiklmnoprstuvwxy p:adehiloprstuy q:u r:acdefgiklmnoprstuvy s:acefhiklmnopstuy t:acehilmoprstuwy "
    "u:abcdegilmnprst v:aeio w:aehinors x:aceipt y:eimnopst z:aeo"
)
_COMMON_PAIRS = {entry[0] + follower for entry in _FOLLOWERS.split() for follower in entry[2:]}
_JUDGED_CHARS = 96
_ENOUGH_EVIDENCE = 3.0

_FILLER = re.compile(r"XAMPLE|[Ee]xample|xmpl|REDACTED|x{5}|X{5}|\*{3}|\.{3}|…|^.{0,12}0{12}|(?i:abcdefg|\byour[_-])")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-f]{16,}|[0-9A-F]{16,}")
_REFERENCE = re.compile(
    r"\$[A-Z_][A-Z0-9_]*+(?![a-z])(?:$|[/:.$-])|\$[a-z_]++[0-9]?(?:[A-Z][a-z]++)*+(?:$|[-.\[:])|.*?[$#%]\{[\w. :-]++\}"
    r"|\$\([a-z]|\{\{|\{[\w.\[\]'\"]*+\}|%\w++%$|%\w*+\(\w++\)|--[a-z]{2}|\(?0x0|<[\w -]++>|\[[\w -]*+\]$|\\?\$\{"
    r"|[a-z][a-z0-9+]*+://|arn:|~?\.{0,2}/[a-z.]{2,}+/|[A-Z]:\\|0x[0-9a-fA-F]{1,40}$|ENC[(\[]"
    r"|\$(?:2[aby]|argon2\w*+|apr1|[156y])\$|(?:sha|md)[0-9]++[:-]|pk_(?:live|test)_|sb_publishable_|GHSA-"
    r"|[\w.+-]++@[a-z0-9-]++(?:\.[a-z.]{2,}+$|:~)|"
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9a-f]{7,40}+\.\.|v?[0-9]++\.[0-9]"
    r"|[\w./-]+\.(?:pem|key|crt|p12|jks|json|ya?ml|txt|env)$"
)
# Bytes, a regular expression, a template or a call.
_ESCAPES = re.compile(r"\\[xuU][0-9a-fA-F]{2}|\[\^?(?:a-z|A-Z|0-9)|\(\?[:P]|\{\{|\{\w++(?:![rsa])?\}|\(\)$")
_CODE = re.compile(r"[!&*@:(\[]*+[A-Za-z_$][\w$]*+(?:(?:\??\.|->|::)[A-Za-z_$][\w$]*+)*+!?(?P<call>[(\[].*)?")
_TERM = re.compile(
    r"(?i:argon2|bcrypt|scrypt|pbkdf2|scram|sha-?[0-9]|md5|base64|utf-?8|aes-?[0-9]|oauth2|x509|pkcs|rfc ?[0-9])"
    r"|[A-Za-z]++-?[0-9]++\.[0-9.x]++$|[0-9]++[-+–]?(?:[0-9]*+|[a-z]{3,}+)$"
)
_STAND_INS = re.compile(
    f"(?:{'|'.join(sorted(STAND_INS.split(), key=len, reverse=True))}|[*._ -])++(?:[0-9]|12345?6?|123)?"
)
_SHORTEST = {"password": 6, "token": 12, "key": 32}


def is_random(value: str, enough: float = _ENOUGH_EVIDENCE) -> bool:
    """Tells generated characters from words, identifiers and the filler in a manual's examples."""
    if _FILLER.search(value):
        return False
    sample = value[:_JUDGED_CHARS]
    if _UUID.search(sample) or _HEX.fullmatch(sample):
        return len(set(sample)) > 7 and not re.search("12345|1234-|a1b2c3", sample, re.IGNORECASE)
    if sample.isupper():
        sample = sample.lower()
    return sum(map(_evidence, sample, sample[1:])) >= enough


def is_secret(value: str, strength: Strength, *, is_literal: bool = True) -> bool:
    """Judges a value by how surely its label announces a secret. One that is not literal may be code."""
    if len(value) < _SHORTEST[strength] or _REFERENCE.match(value[:200]) or _ESCAPES.search(value):
        return False
    code = None if is_literal else _CODE.fullmatch(value)
    if code and (code["call"] or "." in value) and not is_random(max(re.split(r"\W", value), key=len)):
        return False
    if strength == "key":
        return is_mixed(value) and re.fullmatch(r"[\w+/=-]+", value) is not None and is_random(value)
    if is_stand_in(value):
        return False
    if strength == "token":
        return is_random(value) and not re.search(r"[{}\[\]]", value)
    if len(value) >= 10 and is_random(value):
        return True
    # People choose passwords too, such as Summer2024! and hunter2.
    if _TERM.match(value) or (code and re.search(r"_|[a-z]{3}[A-Z][a-z]{2}|(?i:pass|pwd)", value)):
        return False
    if re.fullmatch(r"[A-Z0-9]++(?:_[A-Z0-9]++)++|[a-z0-9]++(?:[_./-][a-z]++[0-9]?)++", value):
        return False  # the name of a variable, a file or a stored secret
    has_letters = re.search(r"[A-Za-z].*[A-Za-z]", value[:_JUDGED_CHARS]) is not None
    return has_letters and re.search(r"[0-9]|\w[!#$%&*+@^]++\w|(?<=[a-z])[A-Z]{2}[a-z]", value) is not None


def is_mixed(value: str) -> bool:
    """Tells whether a string has letters of both cases, which hashes and most ids do not."""
    return value not in (value.lower(), value.upper()) and not _UUID.search(value)


def is_stand_in(value: str) -> bool:
    return bool(_FILLER.search(value) or _REFERENCE.match(value[:200]) or _STAND_INS.fullmatch(value.lower()))


@lru_cache(maxsize=10_000)
def _evidence(first: str, second: str) -> float:
    """Roughly the log of how much likelier two neighbours are in a random string than in an identifier."""
    if not (first.isalnum() and second.isalnum()):
        return -0.3 if first == second or {first, second} & set("_-./: ") else 0.7
    if first.isdigit():
        return 0.0 if second.isdigit() else 2.0 if second.islower() else 0.6
    if second.isdigit() or second.isupper():
        return 0.6
    return -0.8 if (first + second).lower() in _COMMON_PAIRS else 1.8
