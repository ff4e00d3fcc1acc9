"""Peak/pit asymmetry of time series, from visibility graphs seen from above and from below."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vga_fmri.visibility import ava, degree_cdf, degree_counts, degrees, delta_vga

__version__ = "0.2.0"
__all__ = ["ava", "degree_cdf", "degree_counts", "degrees", "delta_vga"]


def __getattr__(name: str) -> object:
    # On first use, so that the commands can answer --help and limit threads before numpy loads.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module("vga_fmri.visibility"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
