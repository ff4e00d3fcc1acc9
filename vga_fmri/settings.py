"""The method's constants, and everything that users can choose."""

from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any

GRAPHS = ("vg", "hvg")
VIEWS = ("top", "bottom")
DEGREES = range(2, 10)
MAX_VOLUMES = 50_000
SEED = 1  # of registration, and of the noise that driving degrees are compared with
MIN_SEGMENT_GUARDED, MIN_SEGMENT_PLAIN = 7, 25
WINDOW_SECONDS, SHORT_WINDOW_SECONDS = 64, 42
NATIVE = "native"  # the time step at which no volumes are averaged
VOXEL_P = 0.001
COMBINED_TEST = "combined"
COMBINED_VOXEL_P, COMBINED_FWHM = 0.01, 6.0  # the latter in mm
FAMILY_P = 0.05
MIN_PARTICIPANTS = 6  # five have 16 distinct sign flips, so no p below 0.0625

# The routes by which a run gets into the maps' space.
BUILTIN, FSL, FMRIPREP, XCPD, LISTED = "builtin", "fsl", "fmriprep", "xcpd", "listed"
RAW_ROUTES = BUILTIN, FSL


@dataclass(frozen=True)
class Selection:
    """Which files are read."""

    participant_label: tuple[str, ...] = ()
    session_label: tuple[str, ...] = ()
    task_id: tuple[str, ...] = ()
    bids_filter_file: Path | None = None
    derivatives: Path | None = None
    runs: Path | None = None
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class Labelling:
    """Where the stage labels are, and how to read them."""

    stages: str | None = None
    stage_column: str | None = None
    stage_codes: tuple[str, ...] = ()
    epoch_length: float | None = None
    stage_offset: float | None = None


@dataclass(frozen=True)
class Denoising:
    """What is done to a run before its graphs are built."""

    denoise: str = "auto"
    confounds: tuple[str, ...] = ()
    fd_threshold: float = 0.5
    smooth_fwhm: float = 0.0
    cuts: str = "guarded"
    tissue_lag: float = 8.0
    physio: str = "auto"

    @property
    def enabled(self) -> bool:
        return self.denoise != "none"

    @property
    def guards_cuts(self) -> bool:
        return self.enabled and self.cuts == "guarded"

    @property
    def regresses(self) -> bool:
        return self.denoise not in ("none", "censor")


@dataclass(frozen=True)
class Mapping:
    """Which maps a participant gets, and in what space."""

    min_segment: int | None = None
    min_volumes: int = 100
    window: int | None = None
    time_step: float | str = 2.0
    contrast: tuple[str, ...] = ()
    graph: tuple[str, ...] = GRAPHS
    registration: str = "auto"
    resolution: float = 2.0
    regions: str | None = None

    def __post_init__(self) -> None:
        # The first graph gives the main score, so the order in which they are named must not count.
        object.__setattr__(self, "graph", tuple(graph for graph in GRAPHS if graph in self.graph))


@dataclass(frozen=True)
class Method:
    """Everything that shapes a participant's maps. Once a study is planned, nothing is `auto`."""

    labelling: Labelling = field(default_factory=Labelling)
    denoising: Denoising = field(default_factory=Denoising)
    mapping: Mapping = field(default_factory=Mapping)
    session_label: tuple[str, ...] = ()
    task_id: tuple[str, ...] = ()
    bids_filter_file: dict[str, Any] | None = None  # its content

    @property
    def route(self) -> str:
        return self.mapping.registration

    @property
    def min_segment(self) -> int:
        """Short segments win back what margins cost, and are safe only once they are levelled."""
        usual = MIN_SEGMENT_GUARDED if self.denoising.guards_cuts else MIN_SEGMENT_PLAIN
        return self.mapping.min_segment or usual

    @property
    def is_raw(self) -> bool:
        return self.route in RAW_ROUTES


@dataclass(frozen=True)
class Inference:
    """How the group maps are thresholded."""

    inference: str = "permutation"
    n_permutations: int = 5000
    cluster_size: int | None = None
    random_seed: int = 0
    keep_misregistered: bool = False


@dataclass(frozen=True)
class Analysis:
    """What the group level asks, and where its answers go."""

    model: str | None = None
    test: tuple[str, ...] = ()
    compare: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    atlas: Path | None = None
    name: str | None = None

    @property
    def folder(self) -> str:
        return f"group-{self.name}" if self.name else "group"

    @property
    def page(self) -> str:
        return f"{self.folder}/index.html" if self.name else "index.html"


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
    analysis: Analysis = field(default_factory=Analysis)
    execution: Execution = field(default_factory=Execution)
    submission: Submission = field(default_factory=Submission)
    typed: frozenset[str] = field(default=frozenset(), compare=False)  # the options that were given

    @property
    def method(self) -> Method:
        """As typed: planning the study settles each `auto`, and reads the filter file."""
        sections, chosen = (self.labelling, self.denoising, self.mapping), self.selection
        return Method(*sections, session_label=chosen.session_label, task_id=chosen.task_id)

    @property
    def datasets(self) -> dict[str, Path]:
        """The folders of the inputs, by the names that they have in BIDS URIs."""
        runs, derivatives = self.selection.runs, self.selection.derivatives
        if runs:
            return {"source": runs.parent}
        return {"source": self.bids_dir} | ({"derivatives": derivatives} if derivatives else {})

    @property
    def tables_root(self) -> Path:
        """Where participants.tsv is: in BIDS_DIR, unless it is beside the table of --runs."""
        runs = self.selection.runs
        return (
            runs.parent if runs and (runs.parent / "participants.tsv").exists() else self.bids_dir
        )

    def arguments(self) -> list[str]:
        """The command line that gives these settings."""
        defaults = options_of(Settings(self.bids_dir, self.out_dir, self.level, typed=self.typed))
        changed = {name: v for name, v in options_of(self).items() if v != defaults[name]}
        return [str(self.bids_dir), str(self.out_dir), self.level, *spell_options(changed)]


def options_of(section: Any) -> dict[str, Any]:
    """Every value of a section and of the sections in it, by name."""
    options: dict[str, Any] = {}
    for name, value in vars(section).items():
        options |= options_of(value) if is_dataclass(value) else {name: value}
    return options


def with_options[Section: Any](section: Section, options: dict[str, Any]) -> Section:
    """The inverse of `options_of`. What `options` does not name keeps its value."""
    changes: dict[str, Any] = {}
    for name, value in vars(section).items():
        if is_dataclass(value):
            changes[name] = with_options(value, options)
        elif name in options:
            given = options[name]
            changes[name] = tuple(given) if isinstance(given, list) else given
    return replace(section, **changes)


def spell_options(options: dict[str, Any]) -> list[str]:
    arguments = []
    for name, value in options.items():
        flag = option_name(name)
        if isinstance(value, bool):
            arguments += [flag] if value else []
        elif not isinstance(value, list | tuple):
            arguments.append(f"{flag}={value}")
        elif name == "sbatch":
            arguments += [f"{flag}={item}" for item in value]
        elif name == "stage_codes":  # in one word, since a code may begin with a minus
            arguments.append(f"{flag}={','.join(value)}")
        elif value:
            arguments += [flag, *map(str, value)]
    return arguments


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
