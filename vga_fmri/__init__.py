"""Peak/pit asymmetry of time series, from visibility graphs seen from above and from below."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vga_fmri.notebook.results import load, run
    from vga_fmri.notebook.runs import clean, measure
    from vga_fmri.visibility import ava, degree_cdf, degree_counts, degrees, delta_vga

__version__ = "0.3.0"
__all__ = [
    "ava",
    "clean",
    "degree_cdf",
    "degree_counts",
    "degrees",
    "delta_vga",
    "load",
    "measure",
    "run",
]
_MODULES = {"clean": "runs", "measure": "runs", "load": "results", "run": "results"}


def __getattr__(name: str) -> object:
    # On first use, so that the commands can answer --help and limit threads before numpy loads.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = f"notebook.{_MODULES[name]}" if name in _MODULES else "visibility"
    return globals().setdefault(name, getattr(import_module(f"vga_fmri.{module}"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
