"""Running one workflow to its published end, in a process of its own."""

import getpass
import multiprocessing
import os
import re
import shutil
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
from nipype import IdentityInterface, Merge, Node, Workflow
from nipype.pipeline.plugins import MultiProcPlugin

from vga_fmri.analysis.cohort import Cohort
from vga_fmri.analysis.costs import PROCESS_MB
from vga_fmri.pipeline.group import init_group_wf
from vga_fmri.pipeline.job import KILLED, Job
from vga_fmri.pipeline.participant import init_participant_wf
from vga_fmri.pipeline.route import ANATOMY
from vga_fmri.pipeline.steps import load

_NIPYPE = {
    "check_version": False,
    "crashfile_format": "txt",
    "create_report": False,
    "hash_method": "timestamp",
    "remove_unnecessary_outputs": False,
    "stop_on_first_crash": True,
}


def execute(job: Job, messages: Connection) -> None:
    """Send `(share done, step)` as steps finish, and at the end an error's text or None."""
    _die_with_parent()
    try:
        with job.outputs.lock():
            _redirect_output(job.outputs.log_path)
            if job.outputs.is_current(job.fingerprint):  # another job did it while this one waited
                job.outputs.mark_finished()
            else:
                _run_and_publish(job, messages.send)
    except Exception as error:
        messages.send(_explain(error, job.outputs.log_path))
    else:
        messages.send(None)


def _run_and_publish(job: Job, report: Callable[[tuple[float, str]], None]) -> None:
    job.outputs.mark_unfinished("running, or interrupted")
    if isinstance(job.task, Cohort):
        workflow = init_group_wf(job.task, job.n_jobs)
    else:
        workflow = init_participant_wf(job.task, job.n_jobs)
    job.work_dir.mkdir(parents=True, exist_ok=True)
    workflow.base_dir = str(job.work_dir)
    workflow.config["execution"] |= _NIPYPE | {"crashdump_dir": str(job.outputs.log_path.parent)}
    try:
        graph = workflow.run(**_plugin(job, workflow, report))
        last = next(node for node in graph if node.name.startswith("report_"))
        staged = load(last.result.outputs.staged)
        job.confirm_inputs()
        job.outputs.publish(staged, job.fingerprint)
    except Exception as error:
        _kill_children()
        stated = _stated_cause(error)
        if not stated or str(job.work_dir) in stated:
            # On a full disk, programs leave short files and report success. None may be reused.
            _discard(job.work_dir)
        raise
    if not job.keep_work:
        _keep_anatomy_only(job.work_dir / workflow.name)


def _plugin(
    job: Job, workflow: Workflow, report: Callable[[tuple[float, str]], None]
) -> dict[str, Any]:
    arguments = {"status_callback": _Progress(workflow, report)}
    if job.plugin:
        os.environ.setdefault("LOGNAME", getpass.getuser())  # the plugins name their jobs by it
        return {"plugin": job.plugin, "plugin_args": job.plugin_args | arguments}
    workers = min(job.n_jobs, int(job.memory_mb / PROCESS_MB / 4))
    if workers < 2 or isinstance(job.task, Cohort):
        return {"plugin": "Linear", "plugin_args": arguments}
    workflow.config["execution"]["poll_sleep_duration"] = 0.05
    spare_gb = (job.memory_mb - workers * PROCESS_MB / 2) / 1024  # idle workers hold some too
    limits = {"n_procs": job.n_jobs, "memory_gb": spare_gb, "raise_insufficient": False}
    return {"plugin": _WatchfulMultiProc(arguments | limits, workers)}


class _Progress:
    """Nipype's status callback, which reports each step that does real work."""

    def __init__(self, workflow: Workflow, report: Callable[[tuple[float, str]], None]) -> None:
        nodes = map(workflow.get_node, workflow.list_node_names())
        plumbing = IdentityInterface, Merge
        self._names = [node.name for node in nodes if not isinstance(node.interface, plumbing)]
        self._report = report

    def __call__(self, node: Node, status: str) -> None:
        if status == "end" and node.name in self._names:
            self._report((1 / len(self._names), node.name))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()  # Nipype pickles it with a MapNode, whose copy has no one to tell


class _WatchfulMultiProc(MultiProcPlugin):  # type: ignore[misc]
    """MultiProc waits for ever on a worker that the system has killed; this one fails."""

    def __init__(self, arguments: dict[str, Any], workers: int) -> None:
        super().__init__(arguments | {"mp_context": "spawn"})
        self.pool = ProcessPoolExecutor(
            workers, multiprocessing.get_context("spawn"), _die_with_parent
        )

    def _async_callback(self, future: Future[Any]) -> None:
        if not future.exception():
            super()._async_callback(future)

    def _get_result(self, task: int) -> Any:
        if self._task_obj[task].done() and self._task_obj[task].exception():
            raise ChildProcessError(KILLED)
        return super()._get_result(task)


def _die_with_parent() -> None:
    """After kill -9, no orphan may go on writing where the next attempt works."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        _kill_children()
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=[parent], daemon=True).start()


def _kill_children() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()


def _redirect_output(log: Path) -> None:
    """By descriptor, because compiled libraries print too."""
    with log.open("a") as stream:
        for standard in (sys.stdout, sys.stderr):
            os.dup2(stream.fileno(), standard.fileno())


def _keep_anatomy_only(folder: Path) -> None:
    for path in [*folder.glob("route/*"), *folder.iterdir()]:
        if path.is_dir() and path.name not in ("route", ANATOMY):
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
