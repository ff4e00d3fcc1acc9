"""The tables that span all of a study's tests."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

from vga_fmri.group.analysis import Outcome
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.controls import Checks
from vga_fmri.group.design import SHORT_WINDOWS, WINDOWS
from vga_fmri.group.participant_values import ParticipantValues, Reliability, takes_short_windows
from vga_fmri.group.results import Result
from vga_fmri.group.store import Store
from vga_fmri.measures import window_scores
from vga_fmri.measures.degrees import main_score
from vga_fmri.outputs.staging import Writer
from vga_fmri.tables import tsv_text

Rows = list[dict[str, Any]]
_TEST, _PEAK = ("contrast", "term", "test"), ("peak_x", "peak_y", "peak_z")
_EFFECT, _CELL = ("effect", "ci_low", "ci_high"), ("participant_id", "session", "stage", "region")
RESULT_COLUMNS = (
    *(*_TEST, "region", "size_voxels", *_PEAK),
    *("side", *_EFFECT, "n", "statistic", "p", "p_fwe", "p_study"),
)
FINDING_COLUMNS = (*RESULT_COLUMNS, "scale", "stands_out", "sd_ratio")
CONTROL_COLUMNS = (*_TEST, "region", *_PEAK, "control", *_EFFECT, "verdict")


@dataclass(frozen=True)
class Tables:
    cohort: Cohort
    writer: Writer

    def write_results(self, outcomes: Sequence[Outcome], checks: Mapping[Result, Checks]) -> None:
        """results.tsv, summary.tsv, findings.tsv and controls.tsv."""
        places: Rows = []
        summary: Rows = []
        found, controls = [], []
        for tested, result in ((m, r) for o in outcomes for m in o.maps for r in m.results):
            row = tested.identity | result.columns
            (summary if tested.scale.is_summary else places).append(row)
            if result in checks:
                found.append(row | {"scale": tested.scale.name, "stands_out": result.stands_out})
                for name, control in checks[result].controls.items():
                    remains = dict(zip(_EFFECT, control.remains, strict=False))
                    controls.append(row | remains | {"control": name, "verdict": control.verdict})
        description = self.cohort.domain.results_description
        if self.cohort.atlas:
            description += "; and each region, from the mean of its voxels' measures"
        self._write("results", RESULT_COLUMNS, places, description)
        description = "The whole brain and each network, under each test but the ANOVAs"
        self._write("summary", RESULT_COLUMNS, summary, description)
        description = "What survives the headline test across the study, at every scale"
        self._write("findings", FINDING_COLUMNS, found, description)
        description = "What remains of each finding under each control, and the verdict"
        self._write("controls", CONTROL_COLUMNS, controls, description)

    def write_participant_values(self, values: ParticipantValues) -> None:
        """means.tsv and reliability.tsv."""
        columns = *_CELL, "n_volumes", main_score(self.cohort.graphs)
        rows = (
            (cell.participant, cell.session, cell.stage, region, cell.n_volumes, asymmetry)
            for cell, region, asymmetry in values.means
        )
        description = f"Each mean over the whole brain or a network, on {self._windows}"
        self.writer.table(self._name("means"), tsv_text(columns, rows), description)
        table = tsv_text(Reliability._fields, values.reliabilities)
        description = f"How well participants' values on {self._windows} repeat"
        self.writer.table(self._name("reliability"), table, description)

    def write_regions(self, store: Store) -> None:
        """Nothing, unless there are regions and windows."""
        layer, participants = store.layers[-1], self.cohort.admitted
        cells = [(participant, cell) for participant in participants for cell in participant.cells]
        if not (layer.domain.has_named_places and cells):
            return
        regions = [layer.domain.locate(index, 1)["region"] for index in range(layer.mask.size)]
        scores = [score.name for score in window_scores(self.cohort.graphs) if not score.is_control]
        is_short, lacking = takes_short_windows(participants), np.full(len(scores), np.nan)
        rows: dict[tuple[object, ...], tuple[object, ...]] = {}
        for participant, cell in cells:
            is_taken = cell.is_short == is_short
            where = cell.participant, cell.session, cell.stage
            stored = (
                store.scores(participant, cell, scores).T[layer.part] if is_taken else lacking[None]
            )
            values = layer.domain.expand(stored, layer.mask).tolist()
            for region, own in zip(regions, values, strict=True):
                if is_taken or (*where, region) not in rows:
                    rows[*where, region] = cell.n_volumes * is_taken, cell.mean_fd, *own
        header = *_CELL, "n_volumes", "mean_fd", *scores
        table = tsv_text(header, (where + values for where, values in rows.items()))
        source = "the mean of its voxels' graphs" if store.atlas else "the graphs of its own series"
        description = f"Each region's measures on {self._windows}, from {source}"
        self.writer.table(self._name("regions"), table, description)

    def write_tests(self, outcomes: Sequence[Outcome]) -> Rows:
        rows = list(map(self._test_row, outcomes))
        self._write("tests", list(rows[0]), rows, "Who entered each test, or why it was skipped")
        return rows

    def write_stages(self) -> Rows:
        """A paper's Table 1."""
        cohort, rows = self.cohort, []
        stages = (stage for participant in cohort.participants for stage in participant.volumes)
        for stage in cohort.order.sorted(stages):
            used = [
                cohort.usage[p.name].get(stage, {}) | {"volumes": p.volumes[stage]}
                for p in cohort.admitted
                if p.volumes.get(stage)
            ]
            spreads = {
                key: _spread([usage[key] for usage in used if usage.get(key) is not None])
                for key in ("minutes", "volumes", "segments", "mean_fd")
            }
            rows.append({"stage": stage, "participants": len(used), **spreads})
        description = (
            "What each stage has after censoring: the participants' median, and their range"
        )
        self._write("stages", list(rows[0]), rows, description)
        return rows

    @property
    def _windows(self) -> str:
        return SHORT_WINDOWS if takes_short_windows(self.cohort.admitted) else WINDOWS

    def _test_row(self, outcome: Outcome) -> dict[str, Any]:
        design, domain = outcome.design, self.cohort.domain
        places = [tested for tested in outcome.maps if not tested.scale.is_summary]
        anovas = (m for m in places if m.scale.domain == domain and m.test.section == "paper")
        headline = (result for m in places if m.test.is_headline for result in m.results)
        left_out = (f"{name}: {why}" for name, why in design.left_out.items())
        return {
            "contrast": design.name,
            "n_participants": len(design.entered),
            f"n_{domain.noun}": outcome.n_places,
            domain.result_noun: ", ".join(f"{m.test.title} {len(m.kept)}" for m in anovas) or None,
            "skipped": outcome.why_skipped,
            "participants": " ".join(design.entered) or None,
            "n_study_wide": sum(result.survives_study for result in headline),
            "term": design.term and design.term.name,
            "effect": design.term and design.term.comparison,
            "measured_on": None if outcome.why_skipped else design.measured_on,
            "n_measured": None if outcome.why_skipped else len(design.measured),
            "left_out": " | ".join(left_out) or None,
        }

    def _write(
        self, name: str, columns: Sequence[str], rows: Iterable[dict[str, Any]], description: str
    ) -> None:
        table = tsv_text(columns, (map(row.get, columns) for row in rows))
        self.writer.table(self._name(name), table, description)

    def _name(self, name: str) -> str:
        return f"{self.cohort.analysis.folder}/{name}"


def _spread(values: list[float]) -> str | None:
    if not values:
        return None
    spelled = (
        f"{v:.3g}" if v < 100 else f"{v:.0f}" for v in (median(values), min(values), max(values))
    )
    return "{} ({} to {})".format(*spelled)
