"""Nodes from the package's typed functions."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import joblib
from nipype import IdentityInterface, Node
from nipype.interfaces.base import DynamicTraitedSpec, SimpleInterface, isdefined
from nipype.interfaces.io import add_traits

from vga_fmri.costs import PROCESS_MB
from vga_fmri.storage import fingerprint

_OBJECT = ".joblib"


class Step(SimpleInterface):  # type: ignore[misc]
    """Calls a function with `fixed` arguments, and with the other ones as connected inputs.

    Nipype tells change by the dates of files, so every result travels as a file: a path as itself,
    any other object pickled. The parameter `folder` gets the node's own, and `n_jobs` its threads.
    """

    input_spec = output_spec = DynamicTraitedSpec

    def __init__(
        self,
        function: Callable[..., Any],
        results: Sequence[str],
        fixed: dict[str, Any],
        n_jobs: int,
    ) -> None:
        super().__init__()
        self._function, self._result_names = function, results
        self._fixed, self._n_jobs = fixed, n_jobs
        self._parameters = list(inspect.signature(function).parameters)
        self._connectable = [p for p in self._parameters if p not in (*fixed, "folder", "n_jobs")]
        add_traits(self.inputs, [*self._connectable, "fixed_digest"])
        self.inputs.fixed_digest = fingerprint(function.__name__, fixed)

    def _outputs(self) -> Any:
        return add_traits(super()._outputs(), self._result_names)

    def _run_interface(self, runtime: Any) -> Any:
        folder = Path(runtime.cwd)
        given = {name: getattr(self.inputs, name) for name in self._connectable}
        arguments = {name: load(value) for name, value in given.items() if isdefined(value)}
        context = {"folder": folder, "n_jobs": self._n_jobs}
        arguments |= {name: value for name, value in context.items() if name in self._parameters}
        returned = self._function(**self._fixed, **arguments)
        values = returned if len(self._result_names) > 1 else [returned]
        for name, value in zip(self._result_names, values, strict=True):
            self._results[name] = _store(value, folder / f"{name}{_OBJECT}")
        return runtime


def step(
    function: Callable[..., Any],
    results: str,
    n_jobs: int = 1,
    memory_mb: float = PROCESS_MB,
    name: str = "",
    /,
    **fixed: Any,
) -> Node:
    """A node named after `function`, with one output for each word of `results`."""
    interface = Step(function, results.split(), fixed, n_jobs)
    return Node(interface, name or function.__name__, n_procs=n_jobs, mem_gb=memory_mb / 1024)


def ports(name: str, fields: str) -> Node:
    return Node(IdentityInterface(fields.split(), mandatory_inputs=False), name)


def load(value: str | list[Any]) -> Any:
    if isinstance(value, list):
        return [load(item) for item in value]
    # Mapped, so that the counts of many runs need not all be in memory at once.
    return joblib.load(value, mmap_mode="c") if value.endswith(_OBJECT) else Path(value)


def _store(value: object, path: Path) -> str | list[str]:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list) and all(isinstance(item, Path) for item in value):
        return [str(item) for item in value]
    joblib.dump(value, path)
    return str(path)
