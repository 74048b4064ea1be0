"""The program that a `Worker` runs: python child.py FOLDER TIMEOUT

It imports nothing of latticebench, because the gate runs it with another commit's package on the path.
Pickled messages arrive on stdin, and pickled replies leave on stdout. The first message says how to make
the service, and each later one names a method of it to call.
"""

import ctypes
import faulthandler
import os
import pickle
import queue
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

READY = b"latticebench worker ready\n"
"""This line comes before the first reply, and after anything that Python printed as it started."""


def take_pipes(folder: Path) -> tuple[BinaryIO, BinaryIO]:
    """Return the pipes to the parent, and put them out of reach of code that reads stdin or prints."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    if (folder / "stdout").exists():
        os.dup2(os.open(folder / "stdout", os.O_WRONLY | os.O_APPEND), 1)
    else:
        os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):
        # The parent learns of a crash when the pipe closes, so no fork may hold it open.
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, replies.fileno()))
    return requests, replies


def listen(requests: BinaryIO, inbox: queue.SimpleQueue[bytes], folder: Path) -> None:
    """Pass on each message. The pipe closes when the parent ends, and this process then ends at once."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def serve(folder: Path, timeout: float) -> None:
    """Answer calls for ever. A crash or a hang leaves its stack in the folder."""
    requests, replies = take_pipes(folder)
    replies.write(READY)
    replies.flush()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(requests, inbox, folder), daemon=True).start()
    stack = (folder / "stack").open("w")
    faulthandler.enable(stack, all_threads=False)
    c_library = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)

    def restart_timer() -> None:
        # The timer is a thread outside Python, so it also ends a call that holds the GIL.
        if timeout:
            faulthandler.dump_traceback_later(timeout, exit=True, file=stack)

    restart_timer()
    make_service, share_timer = pickle.loads(inbox.get())
    if share_timer:
        share_timer(restart_timer)
    service = make_service()
    while True:
        message = inbox.get()
        restart_timer()
        method, arguments = pickle.loads(message)
        value = getattr(service, method)(*arguments)
        faulthandler.cancel_dump_traceback_later()
        c_library.fflush(None)  # What C code printed belongs to this call.
        pickle.dump(pickle.dumps(value), replies)
        replies.flush()


def main() -> None:
    """Serve, and on an exception exit without waiting for any threads that a plugin has started."""
    code = 1
    try:
        serve(Path(sys.argv[1]), float(sys.argv[2]))
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            code = stop.code or 0
        else:
            print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


if __name__ == "__main__":
    main()
