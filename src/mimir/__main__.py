"""The entry point of the `mimir` command. A hook is tried first without the rest, which is slow to import."""

import atexit
import gc
import os
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    event = _hand_off_hook(sys.argv[2:]) if sys.argv[1:2] == ["hook"] else None
    if sys.argv[1:2] not in (["serve"], ["mcp"]):
        # A brief command would spend a quarter of its time on looking for garbage, mostly among its imports.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    from mimir import cli

    try:
        cli.main(prog_name="mimir", obj=event)
    except SystemExit:
        if not event:  # to an agent, the exit code of a usage error means that the prompt must be blocked
            raise


def _hand_off_hook(arguments: list[str]) -> bytes:
    """Ends the process if a listener answers. Otherwise returns the event, which has been read by now."""
    from mimir.agents.hooks import handoff

    event, options = handoff.read_event(), handoff.parse_options(arguments)
    if options and not sys.stdout.isatty() and (reply := handoff.ask_listener(options, event)) is not None:
        try:
            sys.stdout.buffer.write(reply)
            sys.stdout.flush()
        finally:
            os._exit(0)
    return event


if __name__ == "__main__":
    main()
