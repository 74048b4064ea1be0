"""The errors that users see. Each carries the exit code that the command line gives it."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NOT_SPINS = "the data should be spins (+1 and -1, 1 and 0, or booleans), and has other values"
# Control characters but for the newline, those that reorder text, and halves of surrogate pairs.
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Replace each character that a terminal would obey, so that a user's text stays text."""
    return CONTROLS.sub(lambda match: " " if match[0] == "\t" else "?", text)


class LatticebenchError(Exception):
    """An error that is shown to the user as one message, with no traceback."""

    exit_code = 2

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(LatticebenchError, ValueError):
    """The request cannot be carried out as it stands."""


class UnsupportedError(InputError):
    """A kernel raises this for a request that it does not cover, such as an odd lattice."""


class BackendError(LatticebenchError, RuntimeError):
    """A named backend is unavailable, or a plugin crashed."""

    exit_code = 3


class ContractError(BackendError):
    """A kernel returned something that its contract rules out."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the message for a name that does not exist, with the nearest name that does."""
    choices = sorted(known)
    close = get_close_matches(str(name).lower(), choices, n=1)
    if close:
        hint = f"Did you mean {close[0]!r}?"
    elif choices:
        hint = f"Choose from: {', '.join(choices)}."
    else:
        hint = "There are none."
    return f"unknown {kind} {name!r}. {hint}"


def describe(error: BaseException) -> str:
    """Return an error's message, after the name of its class unless it is one of ours."""
    return str(error) if isinstance(error, LatticebenchError) else f"{type(error).__name__}: {error}"


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Turn whatever a plugin raises into an error that names the plugin. Bad input passes through."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{culprit} ran out of memory: {error}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise InputError(f"the results could not be written: {os.strerror(error.errno)}") from error
        raise BackendError(f"{culprit} failed: {describe(error)}") from error
