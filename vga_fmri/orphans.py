"""After kill -9, no process may go on writing where the next attempt works."""

import multiprocessing
import os
import threading
from contextlib import suppress
from multiprocessing.process import BaseProcess

import psutil


def die_with_parent() -> None:
    def watch(parent: BaseProcess) -> None:
        parent.join()
        kill_children()
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=[parent], daemon=True).start()


def kill_children() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
