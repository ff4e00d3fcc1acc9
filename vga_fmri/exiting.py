"""How processes end."""

import atexit
import gc
import multiprocessing
import os
import threading
from contextlib import suppress
from multiprocessing.process import BaseProcess


def exit_quickly() -> None:
    """Python's last search for garbage, among all that the libraries loaded, takes a second."""
    atexit.register(gc.freeze)


def die_with_parent() -> None:
    """After kill -9, no process may go on writing where the next attempt works."""

    def watch(parent: BaseProcess) -> None:
        parent.join()
        kill_children()
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=[parent], daemon=True).start()


def kill_children() -> None:
    import psutil  # --help has no use for it

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
