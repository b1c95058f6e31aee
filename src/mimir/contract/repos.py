"""Repo keys: every spelling of a git remote gives one `host/owner/repo`."""

import re
import unicodedata
from urllib.parse import unquote

from mimir.contract.errors import InvalidParams

_REPO_CHARS = 400
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(?P<host>\[[^\]]+\]|[^/:@]+)(?::\d*)?[/:](?P<path>.+)")
_BARE = re.compile(r"(?:[^/]*@(?![^/]*:))?(?P<host>\[[^\]]+\]|[^/:@]+)(?::\d+(?=/[^/]+/[^/]))?/(?P<path>.+)")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>\[[^\]]+\]|[^/:@]+):(?!//)(?P<path>.+)")
_HOST = re.compile(r"\w[\w.-]*|\[[0-9a-f:.]+\]")
_SEGMENT = re.compile(r"[^\x00-\x1f\x7f-\x9f\\${}<>@:%?#]+")
_DRIVE = re.compile(r"[a-z]:[/\\]")
_HOST_ALIASES = {
    "vs-ssh.visualstudio.com": "dev.azure.com",
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
}


def repo_key(remote: str) -> str:
    """Gives a remote's key, or raises InvalidParams without echoing the remote, which may hold a password."""
    key = _parse(remote.strip().lower()) if len(remote) <= 4 * _REPO_CHARS else None
    if key and len(key) <= _REPO_CHARS and _parse(key) == key:  # the server parses a client's key again
        return key
    raise InvalidParams(
        "The repo is not a git remote. Give it as host/owner/repo, such as github.com/acme/shop, "
        "or as `git remote get-url origin` prints it."
    )


def _parse(remote: str) -> str | None:
    found = _URL.fullmatch(remote) or _BARE.fullmatch(remote) or _SCP.fullmatch(remote)
    if not found or not _HOST.fullmatch(found["host"]) or _DRIVE.match(remote):
        return None
    host = _HOST_ALIASES.get(found["host"], found["host"])
    path = unicodedata.normalize("NFC", unquote(re.split(r"[?#]", found["path"])[0]).lower())
    segments = [name for part in re.sub(r"(/|\.git)+$", "", path).split("/") if (name := "-".join(part.split()))]
    host, segments = _without_transport(host, segments)
    if not segments or not all(_SEGMENT.fullmatch(name) and name not in (".", "..") for name in segments):
        return None
    if len(segments) == 1 and "." not in host:
        # A bare owner/repo would quietly become a second project beside the real one.
        if found.re is _BARE:
            return None
        segments.insert(0, "_")
    return "/".join([host, *segments])


def _without_transport(host: str, segments: list[str]) -> tuple[str, list[str]]:
    """Undoes what Azure DevOps and Bitbucket Server add to a repo's name for https or for ssh."""
    if host.endswith(".visualstudio.com"):
        organization = host.removesuffix(".visualstudio.com")
        host, segments = "dev.azure.com", [organization, *(name for name in segments if name != "defaultcollection")]
    if host == "dev.azure.com":
        if len(segments) == 3 and segments[1] == "_git":  # a repo named after its project
            return host, [segments[0], segments[2], segments[2]]
        segments = [name for name in segments if name != "_git"]
    prefix, length = ("v3", 4) if host == "dev.azure.com" else ("scm", 3)
    has_prefix = len(segments) == length and segments[0] == prefix and "gitlab" not in host
    return host, segments[1:] if has_prefix else segments
