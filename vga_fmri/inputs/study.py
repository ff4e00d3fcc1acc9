"""From a dataset to its participants' plans, by headers, tables and labels alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.images import open_image
from vga_fmri.inputs import checks
from vga_fmri.inputs.labels import Labels
from vga_fmri.inputs.layout import Layout
from vga_fmri.inputs.plan import Plan, on_shared_regions, reads_confounds
from vga_fmri.inputs.recordings import physio_files, usable_channels
from vga_fmri.inputs.region_tables import RegionTable, transposed_error
from vga_fmri.inputs.runs import Run, Source, open_run
from vga_fmri.settings import LISTED, XCPD, Method, Settings
from vga_fmri.stages.segments import apply_minimums, cut
from vga_fmri.storage import require_content
from vga_fmri.tables import read_json


class Study:
    """The selected part of a dataset."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._layout = settings, Layout(settings)
        self.subjects = self._layout.subjects
        self.method = _settled_method(settings, self._layout.route)
        checks.check_method(self.method, self._layout.root)

    def plan(self, subject: str) -> Plan:
        """A participant's plan. Faults of the inputs are listed in it, not raised."""
        notes: list[str] = []
        problems: list[str] = []
        runs, segments, t1w = [], [], None
        labels = self._labels(notes)
        for source in self._scored_sources(subject, labels, notes, problems):
            with _noting(problems):
                run = open_run(source, notes, reads_confounds(self.method))
                stages = self._stages(labels, source, run)
                if stages is None:
                    notes.append(_unscored(source))
                else:
                    runs.append(self._with_physio(run, source, notes))
                    segments += cut(run.name, stages)
        useful = {s.bold for s in apply_minimums(segments, self.method) if not s.reason}
        if runs and self.method.is_raw:
            with _noting(problems):
                t1w = open_image(self._layout.t1w(subject, notes))
        runs = [run for run in runs if run.name in useful]
        for run in runs:
            with _noting(problems):
                checks.check_run(run, runs[0], self.method)
        if not problems:
            with _noting(problems):
                runs = on_shared_regions(runs)
        plan = Plan(
            subject=subject,
            method=self.method,
            runs=tuple(runs),
            segments=tuple(segments),
            t1w=t1w,
        )
        with _noting(problems):
            checks.check_sampling(plan, notes)
        return replace(
            plan, notes=tuple(dict.fromkeys(notes)), problems=tuple(dict.fromkeys(problems))
        )

    def check_whole(self, plans: list[Plan]) -> None:
        """Raise for faults that show only across participants."""
        if any(plan.problems for plan in plans):
            return
        if not any(segment.stage for plan in plans for segment in plan.segments):
            raise self._layout.nothing_to_analyse()
        checks.check_conditions(plans, self._settings, self._layout.root)
        checks.check_domains(plans, self._settings)

    def _labels(self, notes: list[str]) -> Labels:
        return Labels(self._settings.bids_dir, self.method.labelling, notes)

    def _with_physio(self, run: Run, source: Source, notes: list[str]) -> Run:
        if not self._reads_physio:
            return run
        duration = run.n_volumes * run.repetition_time
        return replace(run, physio=usable_channels(source.raw_dataset, source.raw, duration, notes))

    @property
    def _reads_physio(self) -> bool:
        return self.method.denoising.regresses and self.method.denoising.physio != "none"

    def _stages(self, labels: Labels, source: Source, run: Run) -> Array | None:
        def stages(n_volumes: int) -> Array | None:
            return labels.stages(source, n_volumes, run.repetition_time, lambda: self._names_wake)

        try:
            return stages(run.n_volumes)
        except InputError as error:
            if not isinstance(run.data, RegionTable):
                raise
            n_columns = len(run.data.regions)
            try:
                stages(n_columns)
            except InputError:
                raise error from None
            finding = f"its labels fit its {n_columns} columns, and not its {run.n_volumes} rows"
            raise transposed_error(run.data.path, finding) from None

    @cached_property
    def _names_wake(self) -> bool:
        """Whether any label file of the dataset writes W, selected or not."""
        for subject in self._layout.everyone():
            with suppress(InputError):
                if any(map(self._labels([]).names_wake, self._layout.sources(subject, []))):
                    return True
        return False

    def _scored_sources(
        self, subject: str, labels: Labels, notes: list[str], problems: list[str]
    ) -> list[Source]:
        sources, scored = [], []
        with _noting(problems):
            sources = self._layout.sources(subject, notes)
            if not sources:
                notes.append("no BOLD run is selected")
        for source in sources:
            with _noting(problems):
                if labels.may_score(source):
                    scored.append(source)
                else:
                    notes.append(_unscored(source))
        labels.note_stray_rows(self._layout.bolds(subject))
        with _noting(problems):
            # All at once, so that one message lists everything that DataLad must get.
            require_content(*(path for source in scored for path in self._files(source)))
            return scored
        return []

    def _files(self, source: Source) -> list[Path]:
        physio = physio_files(source.raw_dataset, source.raw) if self._reads_physio else []
        files = [source.bold.path, *(file.path for file in physio)]
        if source.preprocessed:
            tables = source.confound_tables() if reads_confounds(self.method) else ()
            return [*files, *source.preprocessed.files, *tables]
        return [*files, self._layout.t1w(source.bold.entities["sub"], [])]


def _settled_method(settings: Settings, route: str) -> Method:
    method, filter_file = settings.method, settings.selection.bids_filter_file
    denoise = method.denoising.denoise
    if denoise == "auto":
        denoise = "censor" if route in (XCPD, LISTED) else "standard"
    return replace(
        method,
        denoising=replace(method.denoising, denoise=denoise),
        mapping=replace(method.mapping, registration=route, min_segment=method.min_segment),
        bids_filter_file=read_json(filter_file) if filter_file else None,
    )


def _unscored(source: Source) -> str:
    return f"{source.bold.path.name} is left out: it has no stage labels"


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(str(error))
