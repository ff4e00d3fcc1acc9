"""Running jobs side by side, each in its own process, so that one's crash stops no other."""

import multiprocessing
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from vga_fmri.cli.console import progress
from vga_fmri.pipeline.job import KILLED, Job


@dataclass
class _Running:
    job: Job
    process: BaseProcess
    share_done: float = 0.0


def run_jobs(title: str, jobs: Sequence[Job], at_once: int) -> dict[str, str]:
    """Returns why each failed job failed, by its owner."""
    waiting, failures = list(reversed(jobs)), {}
    running: dict[Connection, _Running] = {}
    with progress(title, len(jobs)) as advance:
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    running.update([_start(waiting.pop())])
                for messages in cast(list[Connection], wait(list(running))):
                    state, message = running[messages], _receive(messages)
                    outputs = state.job.outputs
                    if isinstance(message, tuple):
                        state.share_done += message[0]
                        advance(message[0], f"{outputs.owner} {message[1]}")
                        continue
                    running.pop(messages).process.join()
                    if message:
                        failures[outputs.owner] = message
                        with suppress(OSError):  # on a full disk, the earlier mark stands
                            outputs.mark_unfinished(message)
                    advance(
                        max(0, 1 - state.share_done),
                        f"{outputs.owner} {'failed' if message else 'done'}",
                    )
        finally:
            for state in running.values():
                state.process.terminate()
    return failures


def _start(job: Job) -> tuple[Connection, _Running]:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_execute, args=(job, sender))
    process.start()
    sender.close()
    return receiver, _Running(job, process)


def _receive(messages: Connection) -> tuple[float, str] | str | None:
    try:
        return cast(tuple[float, str] | str | None, messages.recv())
    except EOFError:
        return KILLED


def _execute(job: Job, messages: Connection) -> None:
    from vga_fmri.pipeline.execute import execute  # only the jobs' processes pay for Nipype

    with suppress(KeyboardInterrupt):
        execute(job, messages)
