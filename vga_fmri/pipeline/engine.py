"""Running a workflow with the plugin that suits its resources."""

import getpass
import json
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, cast

from nipype import IdentityInterface, Merge, Node, Workflow
from nipype.pipeline.plugins import MultiProcPlugin

from vga_fmri.costs import PROCESS_MB
from vga_fmri.errors import KILLED
from vga_fmri.exiting import die_with_parent
from vga_fmri.group.cohort import Cohort
from vga_fmri.inputs.plan import Plan
from vga_fmri.outputs.staging import Staged
from vga_fmri.pipeline.steps import load
from vga_fmri.settings import Execution

_NIPYPE = {
    "check_version": False,
    "crashfile_format": "txt",
    "create_report": False,
    "hash_method": "timestamp",
    "remove_unnecessary_outputs": False,
    "stop_on_first_crash": True,
}


def run_workflow(
    task: Plan | Cohort,
    execution: Execution,
    crash_dir: Path,
    report: Callable[[tuple[float, str]], None],
) -> Staged:
    """`execution` holds this task's own folder, processors and memory."""
    assert execution.nprocs and execution.mem_mb
    # Imported here, since each is slow to import and only one is needed.
    if isinstance(task, Cohort):
        from vga_fmri.pipeline.group import init_group_wf

        workflow, workers = init_group_wf(task, execution.nprocs), 1
    else:
        from vga_fmri.pipeline.participant import init_participant_wf

        workflow = init_participant_wf(task, execution.nprocs)
        side_by_side = len(task.runs) + task.needs_anatomy
        workers = min(execution.nprocs, side_by_side, execution.mem_mb // (4 * PROCESS_MB))
    workflow.base_dir = str(execution.work_dir)
    workflow.config["execution"] |= _NIPYPE | {"crashdump_dir": str(crash_dir)}
    arguments = {"status_callback": _Progress(workflow, report)}
    if execution.nipype_plugin:
        os.environ.setdefault("LOGNAME", getpass.getuser())  # the plugins name their jobs by it
        given = json.loads(execution.nipype_plugin_args or "{}")
        graph = workflow.run(execution.nipype_plugin, given | arguments)
    elif workers < 2:
        graph = workflow.run("Linear", arguments)
    else:
        workflow.config["execution"]["poll_sleep_duration"] = 0.05
        spare_gb = (execution.mem_mb - workers * PROCESS_MB / 2) / 1024  # idle workers hold some
        limits = {"n_procs": execution.nprocs, "memory_gb": spare_gb, "raise_insufficient": False}
        graph = workflow.run(_WatchfulMultiProc(arguments | limits, workers))
    last = next(node for node in graph if node.name.startswith("report_"))
    return cast(Staged, load(last.result.outputs.staged))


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
            workers, multiprocessing.get_context("spawn"), die_with_parent
        )

    def _async_callback(self, future: Future[Any]) -> None:
        if not future.exception():
            super()._async_callback(future)

    def _get_result(self, task: int) -> Any:
        if self._task_obj[task].done() and self._task_obj[task].exception():
            raise ChildProcessError(KILLED)
        return super()._get_result(task)
