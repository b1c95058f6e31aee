"""Hands a hook's event to a running listener, over a Unix socket that only this user can reach.

An agent waits for this at every step, so it imports only modules that are built into Python: `socket`, `hashlib`,
`pathlib` and `re` would together take longer than the answer does.
"""

# ruff: noqa: PTH103, PTH111, PTH117, PTH118, PTH120, PTH208
import _socket
import marshal
import os
import select
import sys
from _blake2 import blake2s

Options = dict[str, str]  # those of `mimir hook` that were given, by their names in Python

HAS_SOCKETS = os.name == "posix"
ANSWERED = b"+"  # begins a reply, since an empty one is the usual answer
LOCAL_SECONDS = 8.0  # opening the database and its index takes longer, but cannot hang on a network
_SECONDS = 1.4  # with start-up, under two
_GRACE_SECONDS = 0.4
_INPUT_SECONDS = 0.5
_LONGEST_TEMP = 52  # a socket's whole path has room for 103 bytes
_FLAGS = {"--dir": "folder", "--data-dir": "data_dir"} | {
    f"--{name}": name for name in ("url", "repo", "project", "budget", "without")
}


def read_event() -> bytes:
    """What the agent wrote to standard input. A terminal, or a pipe that stays silent, holds no event."""
    if not sys.stdin or sys.stdin.isatty():
        return b""
    if not HAS_SOCKETS:
        return sys.stdin.buffer.read()
    chunks = []
    while select.select([0], [], [], _INPUT_SECONDS)[0] and (chunk := os.read(0, 1 << 20)):
        chunks.append(chunk)
    return b"".join(chunks)


def parse_options(arguments: list[str]) -> Options | None:
    """The command line as `connect` writes it. Any other gives None, and is left to the full command."""
    options: Options = {}
    words = iter(arguments)
    for word in words:
        if word == "--local":
            options["local"] = "True"
        elif word in _FLAGS and _FLAGS[word] not in options:
            options[_FLAGS[word]] = next(words, "")
        elif word.startswith("-") or "agent" in options:
            return None
        else:
            options["agent"] = word
    return with_environment(options) if all(options.values()) else None


def with_environment(options: Options) -> Options:
    """Adds what a listener, which is another process, cannot see for itself."""
    folder = options.get("folder", "")
    if not folder or "${" in folder:  # an agent with no folder open passes ${workspaceFolder} on as it stands
        # Cursor runs a user's hooks outside the project.
        folder = os.environ.get("CURSOR_PROJECT_DIR", "") if options.get("agent") == "cursor" else ""
    return options | {
        "folder": os.path.realpath(os.path.expanduser(folder)),
        "without": f"{options.get('without', '')},{os.environ.get('MIMIR_HOOK_WITHOUT', '')}",
        "seconds": os.environ.get("MIMIR_HOOK_SECONDS", ""),
    }


def deadline_seconds(options: Options, is_local: bool) -> float:
    given = options.get("seconds", "")
    if given.isascii() and given.replace(".", "", 1).isdigit():
        return min(float(given), 600)
    return LOCAL_SECONDS if is_local else _SECONDS


def private_folder() -> str:
    """Holds the sockets and what each session has been shown. Raises OSError unless it is this user's alone."""
    user = os.getuid() if HAS_SOCKETS else ""
    temp = os.environ.get("TMPDIR" if HAS_SOCKETS else "TEMP", "")
    is_usable = os.path.isabs(temp) and (not HAS_SOCKETS or len(os.fsencode(temp)) <= _LONGEST_TEMP)
    folder = os.path.join(temp if is_usable else "/tmp", f"mimir-hooks-{user}")
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if HAS_SOCKETS and (status.st_uid != user or status.st_mode & 0o077):
        raise PermissionError(f"{folder} is not private to this user.")
    return folder


def fingerprint(*parts: object) -> str:
    return blake2s(ascii(parts).encode(), digest_size=8).hexdigest()


def scope(options: Options) -> str:
    """Names all that chooses the server, key and project, so that a listener answers only as the hook itself would."""
    root = options["folder"]
    while not os.path.lexists(os.path.join(root, ".git")) and root != os.path.dirname(root):
        root = os.path.dirname(root)
    variables = ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]
    variables += (
        [] if "local" in options else ["MIMIR_URL", "MIMIR_TOKEN", "SSL_CERT_FILE", "HTTPS_PROXY", "https_proxy"]
    )
    return fingerprint(
        sys.prefix,
        root,
        [options.get(name) for name in ("url", "repo", "project", "local")],
        options.get("data_dir") or os.environ.get("MIMIR_DATA_DIR"),
        [os.environ.get(name) or None for name in variables],
    )


def sockets(options: Options) -> list[str]:
    folder, prefix = private_folder(), scope(options)
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.startswith(prefix)]


def ask_listener(options: Options, event: bytes) -> bytes | None:
    """What the hook should print, or None if no listener takes the event."""
    try:
        paths = sockets(options) if HAS_SOCKETS else []
    except OSError:
        return None
    for path in paths:
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(deadline_seconds(options, is_local=path.endswith(".local")) + _GRACE_SECONDS)
            connection.connect(path)
            connection.sendall(marshal.dumps((options, event)))
            connection.shutdown(_socket.SHUT_WR)
            reply = b""
            while chunk := connection.recv(1 << 16):
                reply += chunk
            if reply:
                return reply.removeprefix(ANSWERED)
        except TimeoutError:
            return b""
        except OSError:
            continue
        finally:
            connection.close()
    return None
