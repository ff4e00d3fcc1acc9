"""The method's constants, and everything that users can choose."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

GRAPHS = ("vg", "hvg")
VIEWS = ("top", "bottom")
DEGREES = range(2, 10)
VOXEL_P = 0.001
FAMILY_P = 0.05
MIN_PARTICIPANTS = 6  # five have 16 distinct sign flips, so no p below 0.0625


@dataclass(frozen=True)
class Selection:
    """Which files are read."""

    participant_label: tuple[str, ...] = ()
    session_label: tuple[str, ...] = ()
    task_id: tuple[str, ...] = ()
    bids_filter_file: Path | None = None
    derivatives: Path | None = None


@dataclass(frozen=True)
class Labelling:
    """Where the stage labels are, and how to read them."""

    stages: str | None = None
    stage_column: str | None = None
    stage_codes: tuple[str, ...] = ()
    epoch_length: float | None = None


@dataclass(frozen=True)
class Denoising:
    """What is done to a run before its graphs are built."""

    denoise: str = "standard"
    confounds: tuple[str, ...] = ()
    fd_threshold: float = 0.5
    smooth_fwhm: float = 0.0

    @property
    def enabled(self) -> bool:
        return self.denoise != "none"


@dataclass(frozen=True)
class Mapping:
    """Which maps a participant gets, and in what space."""

    min_segment: int = 25
    min_volumes: int = 100
    contrast: tuple[str, ...] = ()
    graph: tuple[str, ...] = GRAPHS
    registration: str = "auto"
    resolution: float = 2.0


@dataclass(frozen=True)
class Inference:
    """How the group maps are thresholded."""

    inference: str = "permutation"
    n_permutations: int = 5000
    cluster_size: int | None = None
    random_seed: int = 0
    keep_misregistered: bool = False


@dataclass(frozen=True)
class Execution:
    """Where and with what the work runs. None of this changes a result."""

    work_dir: Path | None = None
    nprocs: int | None = None
    mem_mb: int | None = None
    nipype_plugin: str | None = None
    nipype_plugin_args: str | None = None


@dataclass(frozen=True)
class Submission:
    """How the work is handed to a scheduler."""

    submit: str | None = None
    partition: str | None = None
    account: str | None = None
    sbatch: tuple[str, ...] = ()
    launcher: str | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Settings:
    """One command's settings. Each field of a section bears its option's name."""

    bids_dir: Path
    out_dir: Path
    level: str = "all"
    selection: Selection = field(default_factory=Selection)
    labelling: Labelling = field(default_factory=Labelling)
    denoising: Denoising = field(default_factory=Denoising)
    mapping: Mapping = field(default_factory=Mapping)
    inference: Inference = field(default_factory=Inference)
    execution: Execution = field(default_factory=Execution)
    submission: Submission = field(default_factory=Submission)

    def method(self) -> dict[str, Any]:
        """The options that shape a participant's maps, as JSON holds them."""
        options = asdict(self.labelling) | asdict(self.denoising) | asdict(self.mapping)
        options |= {
            "session_label": self.selection.session_label,
            "task_id": self.selection.task_id,
        }
        return {name: list(v) if isinstance(v, tuple) else v for name, v in options.items()}


def option_name(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


@dataclass(frozen=True)
class SeriesSettings:
    """The settings of `vga-series`."""

    file: Path
    out_dir: Path
    window: str = "whole"
    min_segment: int = 25
    min_samples: int = 50
    max_gap: float | None = None
    missing: tuple[float, ...] = ()
    columns: tuple[str, ...] = ()
    date_column: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    variable: str | None = None
