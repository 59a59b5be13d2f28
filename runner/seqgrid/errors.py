"""Errors whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class SeqgridError(Exception):
    """Something the user can put right. The command line prints the message alone."""

    exit_status = 1


class DataError(SeqgridError, ValueError):
    """An input file or a stored file cannot be used."""


class UsageError(SeqgridError, ValueError):
    """An option or a value in the experiment file is wrong."""

    exit_status = 2


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid word nearest to `word`, or all of them if none is near."""
    by_lower_case = {option.lower(): option for option in valid}
    near = get_close_matches(word.lower(), by_lower_case, n=1)
    if near:
        return f"Did you mean {by_lower_case[near[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."
