"""A process that takes jobs one after another, each to its published end."""

import os
import shutil
import sys
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from vga_fmri.execution.failures import explain, may_have_spoiled_work
from vga_fmri.execution.job import Job
from vga_fmri.execution.publishing import publish
from vga_fmri.execution.staleness import origin
from vga_fmri.exiting import die_with_parent, exit_quickly, kill_children
from vga_fmri.inputs.plan import Plan
from vga_fmri.outputs.staging import Staged
from vga_fmri.pipeline import ANATOMY

Report = Callable[[tuple[float, str]], None]


def serve(connection: Connection) -> None:
    """Per job, send `(share done, step)` as steps finish, and then an error's text or None."""
    die_with_parent()
    exit_quickly()
    with suppress(KeyboardInterrupt, EOFError):
        while True:
            connection.send(_execute(connection.recv(), connection.send))


def _execute(job: Job, report: Report) -> str | None:
    try:
        with job.outputs.lock():
            _redirect_output(job.outputs.log_path)
            if job.outputs.is_current(job.fingerprint):  # another job did it while this one waited
                job.outputs.mark_finished()
            else:
                _run_and_publish(job, report)
    except Exception as error:
        with suppress(OSError):
            traceback.print_exception(error)
        return explain(error, job.outputs.log_path)
    return None


def _run_and_publish(job: Job, report: Report) -> None:
    job.outputs.mark_unfinished("running, or interrupted")
    job.work_dir.mkdir(parents=True, exist_ok=True)
    try:
        staged = _stage(job, report)
        job.confirm_inputs()
        publish(
            job.outputs,
            replace(staged, record={**staged.record, **origin(job.settings)}),
            job.fingerprint,
        )
    except Exception as error:
        kill_children()
        if may_have_spoiled_work(error, job.work_dir):
            (_set_aside if job.keep_work else _discard)(job.work_dir)
        raise
    if not job.keep_work:
        _keep_anatomy_only(job.work_dir)


def _stage(job: Job, report: Report) -> Staged:
    # Imported here, since each way is slow to import and only one is needed.
    execution = job.settings.execution
    if isinstance(job.task, Plan) and not job.task.has_images and not execution.nipype_plugin:
        from vga_fmri.execution.direct import stage_directly

        _discard(job.work_dir / "direct")
        return stage_directly(job.task, job.work_dir / "direct")

    from vga_fmri.pipeline.engine import run_workflow

    return run_workflow(
        job.task,
        replace(execution, work_dir=job.work_dir, nprocs=job.n_jobs, mem_mb=int(job.memory_mb)),
        job.outputs.log_path.parent,
        report,
    )


def _redirect_output(log: Path) -> None:
    """By descriptor, because compiled libraries print too."""
    with log.open("a") as stream:
        for standard in (sys.stdout, sys.stderr):
            standard.flush()
            os.dup2(stream.fileno(), standard.fileno())


def _keep_anatomy_only(work_dir: Path) -> None:
    kept = Path("participant", "route", ANATOMY)
    for level in kept.parents:
        for path in (work_dir / level).glob("*/"):
            if not (work_dir / kept).is_relative_to(path):
                _discard(path)


def _set_aside(folder: Path) -> Path:
    """Under a name where no later attempt looks."""
    with suppress(OSError):
        return folder.rename(folder.with_name(f"{folder.name}-failed-{uuid.uuid4().hex[:8]}"))
    return folder


def _discard(folder: Path) -> None:
    """Renamed first: Nipype would take a half-deleted step for a finished one."""
    shutil.rmtree(_set_aside(folder), ignore_errors=True)
