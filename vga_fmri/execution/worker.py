"""A process that takes jobs one after another, each to its published end."""

import os
import re
import shutil
import sys
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from vga_fmri.execution.job import Job
from vga_fmri.execution.publishing import publish
from vga_fmri.inputs.plan import Plan
from vga_fmri.orphans import die_with_parent, kill_children
from vga_fmri.outputs.staging import Staged
from vga_fmri.pipeline import ANATOMY

Report = Callable[[tuple[float, str]], None]


def serve(connection: Connection) -> None:
    """Per job, send `(share done, step)` as steps finish, and then an error's text or None."""
    die_with_parent()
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
        return _explain(error, job.outputs.log_path)
    return None


def _run_and_publish(job: Job, report: Report) -> None:
    job.outputs.mark_unfinished("running, or interrupted")
    job.work_dir.mkdir(parents=True, exist_ok=True)
    try:
        staged = _stage(job, report)
        job.confirm_inputs()
        publish(job.outputs, staged, job.fingerprint)
    except Exception as error:
        kill_children()
        stated = _stated_cause(error)
        if not stated or str(job.work_dir) in stated:
            # On a full disk, programs leave short files and report success. None may be reused.
            _discard(job.work_dir)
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


def _discard(folder: Path) -> None:
    """Renamed first: Nipype would take a half-deleted step for a finished one."""
    with suppress(OSError):
        folder = folder.rename(folder.with_name(f"discarded-{uuid.uuid4().hex[:8]}"))
    shutil.rmtree(folder, ignore_errors=True)


def _stated_cause(error: Exception) -> str | None:
    """The message of one of our own errors, which Nipype passes on inside a traceback's text."""
    stated = re.findall(r"(?:InputError|ChildProcessError): (.*)", _traceback(error))
    return stated[-1] if stated else None


def _explain(error: Exception, log: Path) -> str:
    text = _traceback(error)
    with suppress(OSError):
        print(text, file=sys.stderr)
    if re.search("No space left|quota exceeded|File too large", text):
        return (
            "the disk or quota is full. Free space in OUT_DIR and the work folder, and run again."
        )
    causes = re.findall(r"^\s*([\w.]+(?:Error|Exception)\b.*)", text, re.MULTILINE) or [repr(error)]
    return _stated_cause(error) or f"{causes[-1]}. Check the free disk space, and see {log}."


def _traceback(error: Exception) -> str:
    return "".join(traceback.format_exception(error))
