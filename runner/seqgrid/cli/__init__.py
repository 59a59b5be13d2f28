"""The command line: thin commands, and the one place where errors become messages."""

import atexit
import gc
import logging
import os
import signal
import sys

from seqgrid import __version__
from seqgrid.errors import SeqgridError


def main() -> None:
    # Imports and tables make many objects that stay. Searching them for cycles is a fifth of a short run.
    gc.set_threshold(200_000, 10, 100)
    atexit.register(gc.freeze)
    from seqgrid.cli.app import app

    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    if arguments == ["--version"]:
        print(f"seqgrid {__version__}")
        return
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.getLogger("seqgrid").addHandler(logging.StreamHandler())
    logging.getLogger("seqgrid").setLevel(logging.INFO)
    logging.getLogger("seqgrid").propagate = False
    # A batch system's SIGTERM cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="seqgrid")
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        print(f"seqgrid: {_explain(error)}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, SeqgridError) else 1)
    except SystemExit as stop:
        if not isinstance(stop.__context__, BrokenPipeError):
            raise
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _explain(error: Exception) -> str:
    if isinstance(error, SeqgridError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error} (add --debug for the traceback)"
