"""Running jobs side by side in worker processes, so that one's crash stops no other."""

import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import cast

from vga_fmri.errors import KILLED
from vga_fmri.execution.job import Job
from vga_fmri.execution.worker import serve

_Message = tuple[float, str] | str | None


class _Worker:
    """It goes on to the next job, and so loads its libraries once."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=[other_end])
        self.process.start()
        other_end.close()

    def start(self, job: Job) -> None:
        self.job, self.share_done = job, 0.0
        with suppress(ConnectionError):  # `receive` will tell
            self.connection.send(job)

    def receive(self) -> _Message:
        try:
            return cast(_Message, self.connection.recv())
        except EOFError, ConnectionError:
            return KILLED

    def dismiss(self) -> None:
        self.connection.close()
        self.process.join()


def run_jobs(
    jobs: Sequence[Job], at_once: int, advance: Callable[[float, str], None]
) -> dict[str, str]:
    """Returns why each failed job failed, by its owner."""
    waiting, failures = list(reversed(jobs)), {}
    busy: dict[Connection, _Worker] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < at_once:
                worker = _Worker()
                busy[worker.connection] = worker
                worker.start(waiting.pop())
            for connection in cast(list[Connection], wait(list(busy))):
                worker = busy[connection]
                message, outputs = worker.receive(), worker.job.outputs
                if isinstance(message, tuple):
                    worker.share_done += message[0]
                    advance(message[0], f"{outputs.owner} {message[1]}")
                    continue
                ending = "failed" if message else "done"
                advance(max(0, 1 - worker.share_done), f"{outputs.owner} {ending}")
                if message:
                    failures[outputs.owner] = message
                    with suppress(OSError):  # on a full disk, the earlier mark stands
                        outputs.mark_unfinished(message)
                if waiting and not message:
                    worker.start(waiting.pop())
                else:  # a failure may have left anything behind in it
                    busy.pop(connection).dismiss()
    finally:
        for worker in busy.values():
            worker.process.terminate()
    return failures
