"""Reading the records and scores of every earlier release. Files on disk are never rewritten."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError

FORMAT_VERSION = 3

Record = dict[str, Any]


def migrate(record: Record, path: Path) -> Record:
    """The record as this release would have written it."""
    version = record["FormatVersion"]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade vga-fmri."
        )
    for step in _STEPS[version - 1 :]:
        record = step(record)
    return record


def migrate_scores(scores: dict[str, Array]) -> dict[str, Array]:
    """A cell's scores by name. Format 2 stored only the first half, and its two made the whole."""
    second_halves = {
        f"{name}_second_half": 2 * whole - scores[f"{name}_first_half"]
        for name, whole in scores.items()
        if f"{name}_first_half" in scores and f"{name}_second_half" not in scores
    }
    return scores | second_halves


def _from_1(record: Record) -> Record:
    """It had only voxels and simpler denoising, and kept no repetition times."""
    if "settings" not in record:  # the group's
        return record
    maps = [
        entry
        | {
            "details": {
                f"graph-{graph}_drivingdegree": {"NullDegree": degree}
                for graph, degree in entry["null_degree"].items()
            }
        }
        for entry in record["maps"]
    ]
    voxels = {"space": record["space"], "grid": record["grid"]}
    return record | {
        "settings": record["settings"] | {"cuts": "plain", "tissue_lag": 0.0, "physio": "none"},
        "domain": voxels if record["grid"] else None,
        "maps": maps,
        "repetition_times": [],
        "unlike_times": [],
        "physio": [],
        "version": "0.1.0",
        "runs": list(record["alignments"]),
        "excluded": [],
    }


def _from_2(record: Record) -> Record:
    """It averaged no volumes, and its records did not name the columns of the windows."""
    if "settings" not in record:
        return record
    by_graph = {
        "vg": ["asymmetry_vg", "low_degrees_vg", "asymmetry_vg_first_half"],
        "hvg": ["asymmetry_hvg", "asymmetry_hvg_first_half"],
    }
    columns = [name for graph in record["settings"]["graph"] for name in by_graph[graph]]
    columns += ["ava", "sd", "skewness"]
    cells = [cell | {"columns": columns} for cell in record.get("cells", ())]
    for cell in cells:
        del cell["global_asymmetry"]  # a covariate of its controls, which now measure again
    return record | {
        "settings": record["settings"] | {"time_step": "native"},
        "cells": cells,
        "mean_asymmetry": 0.0,  # all tie, and so their sign flips go by name, as they did
    }


# An option that a record lacks takes its default. Where the release did something else, its step
# must say what.
_STEPS: list[Callable[[Record], Record]] = [_from_1, _from_2]
