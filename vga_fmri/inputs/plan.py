"""What will be done for one participant."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from vga_fmri.arrays import Array
from vga_fmri.domains import Domain, Regions, Voxels
from vga_fmri.grids import finest
from vga_fmri.images import Image
from vga_fmri.inputs.confounds import COMPUTED_SIGNALS
from vga_fmri.inputs.region_tables import RegionTable
from vga_fmri.inputs.runs import Run
from vga_fmri.registration import fsl, template
from vga_fmri.settings import FSL, Method
from vga_fmri.stages.matching import Pair, Sample, contrast_name, contrast_pairs, draw_samples
from vga_fmri.stages.sampling import distinct_times
from vga_fmri.stages.segments import Segment, apply_minimums
from vga_fmri.stages.timeline import Reading
from vga_fmri.stages.vocabulary import in_order
from vga_fmri.stages.windows import Cell, WindowSet, lay_windows


@dataclass(frozen=True)
class Plan:
    """One participant. `segments` covers every scored run; `runs` are those worth processing."""

    subject: str
    method: Method
    runs: tuple[Run, ...] = ()
    segments: tuple[Segment, ...] = ()
    t1w: Image | None = None
    excluded: tuple[str, ...] = field(default=(), compare=False)  # the runs, as typed
    readings: dict[str, Reading] = field(default_factory=dict, compare=False)  # by run
    notes: tuple[str, ...] = field(default=(), compare=False)
    problems: tuple[str, ...] = ()
    datasets: dict[str, Path] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return f"sub-{self.subject}"

    @property
    def domain(self) -> Domain:
        """Where the maps will be. A plan without runs has none."""
        first, resolution = self.runs[0], self.method.mapping.resolution
        if not first.preprocessed:
            if self.method.route == FSL:
                return Voxels(fsl.SPACE, fsl.standard_grid(resolution))
            return Voxels(template.SPACE, template.mni_grid(resolution))
        space = first.preprocessed.space
        if isinstance(first.data, RegionTable):
            return Regions(space, first.data.regions)
        if first.preprocessed.to_template:
            return Voxels(space, template.mni_grid(resolution), first.preprocessed.cohort)
        return Voxels(
            space, finest([run.image.grid for run in self.runs]), first.preprocessed.cohort
        )

    @property
    def realigns(self) -> bool:
        return self.method.is_raw and self.method.denoising.enabled

    @property
    def needs_anatomy(self) -> bool:
        """Whether a registration is to be made or read."""
        return any(not run.preprocessed or run.preprocessed.to_template for run in self.runs)

    @property
    def has_images(self) -> bool:
        return any(isinstance(run.data, Image) for run in self.runs)

    @property
    def usable_segments(self) -> list[Segment]:
        """The segments with the minimums applied, before any censoring."""
        return apply_minimums(self.segments, self.method, self.repetition_times)

    @property
    def repetition_times(self) -> dict[str, float]:
        return {run.name: run.repetition_time for run in self.runs}

    def samples(self, segments: Sequence[Segment]) -> list[Sample]:
        return draw_samples(segments, self.method, self.repetition_times)

    def window_sets(
        self, segments: Sequence[Segment], clearances: Mapping[str, Array]
    ) -> list[WindowSet]:
        """The windows of each stage in each session, where they hold half the usual minimum."""
        sessions, cells = {run.name: run.session for run in self.runs}, defaultdict(list)
        for segment in segments:
            if segment.stage and not segment.reason:
                cells[segment.stage, sessions[segment.bold]].append(segment)
        times, sets = self.repetition_times, []
        for is_short, ((stage, session), used) in product((False, True), cells.items()):
            windows = lay_windows(used, self.method, times, clearances, is_short)
            sets.append(WindowSet(stage, session, is_short, windows))
        return [s for s in sets if 2 * s.n_volumes >= self.method.mapping.min_volumes]

    def cell(self, windows: WindowSet) -> Cell:
        """As far as it is known before counting."""
        times = self.repetition_times
        return Cell(
            participant=self.name,
            session=windows.session,
            stage=windows.stage,
            n_volumes=windows.n_volumes,
            lengths=sorted({window.n_volumes for window in windows.pieces}),
            repetition_times=distinct_times(times[window.bold] for window in windows.pieces),
            is_short=windows.is_short,
        )

    def unlike_pairs(self, segments: list[Segment]) -> list[Pair]:
        """The contrasts that only unlike repetition times keep this participant from."""
        times = self.repetition_times
        alike = dict.fromkeys(times, max(times.values(), default=0))
        as_if_alike = draw_samples(segments, self.method, alike)
        drawn = {sample.pair for sample in self.samples(segments)}
        return list(dict.fromkeys(s.pair for s in as_if_alike if s.pair and s.pair not in drawn))

    def uri(self, path: Path) -> str:
        """An input as a BIDS URI. One that lies outside every dataset goes by its name alone."""
        holding = [name for name, root in self.datasets.items() if path.is_relative_to(root)]
        if not holding:
            return f"bids:{list(self.datasets)[-1]}:{path.name}"
        name = max(holding, key=lambda name: len(self.datasets[name].parts))
        return f"bids:{name}:{path.relative_to(self.datasets[name]).as_posix()}"

    @property
    def inputs(self) -> list[Path]:
        files = [self.t1w.path] if self.t1w else []
        for run in self.runs:
            companions = run.preprocessed.files if run.preprocessed else ()
            files += [
                run.data.path,
                *(table for table in run.confounds if isinstance(table, Path)),
                *companions,
                *(channel.path for channel in run.physio),
            ]
        return list(dict.fromkeys(files))


def reads_confounds(method: Method) -> bool:
    named = set(method.denoising.confounds) - set(COMPUTED_SIGNALS)
    return method.denoising.enabled and (not method.is_raw or bool(named))


def on_shared_regions(runs: list[Run]) -> list[Run]:
    """The runs, with any tables among them set to give the same regions in the same order."""
    tables = [run.data for run in runs if isinstance(run.data, RegionTable)]
    if not tables:
        return runs
    shared = Regions.shared_by({str(table.path): Regions("", table.regions) for table in tables})
    return [
        replace(run, data=replace(table, regions=shared.names))
        for run, table in zip(runs, tables, strict=True)
    ]


def conditions_of(plans: list[Plan]) -> list[str]:
    return in_order(segment.stage for plan in plans for segment in plan.segments if segment.stage)


def possible_tests(plans: list[Plan]) -> dict[str, int]:
    """How many participants each test has, before censoring."""
    conditions, mapping = conditions_of(plans), plans[0].method.mapping
    counts = Counter(
        contrast_name(stages)
        for plan in plans
        if not plan.problems
        for stages in {sample.stages for sample in plan.samples(plan.usable_segments)}
    )
    pairs = contrast_pairs(mapping.contrast, conditions)
    return {name: counts[name] for name in [*conditions, *map(contrast_name, pairs)]}
