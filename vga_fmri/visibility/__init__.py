"""Top and bottom visibility graphs of series whose last axis is time."""

from vga_fmri.visibility.graphs import ava, degree_cdf, degree_counts, degrees, delta_vga

__all__ = ["ava", "degree_cdf", "degree_counts", "degrees", "delta_vga"]
