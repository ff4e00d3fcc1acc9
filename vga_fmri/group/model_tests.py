"""The tests that are linear models: `combined`, and each test of a term of --model."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.design import Design
from vga_fmri.group.files import GroupFiles
from vga_fmri.group.findings import Finding, ThresholdedMap, record_finding
from vga_fmri.measures import window_columns
from vga_fmri.measures.base import Column
from vga_fmri.measures.degrees import COMBINED, main_score
from vga_fmri.measures.evidence import Evidence
from vga_fmri.settings import COMBINED_FWHM, COMBINED_TEST, VOXEL_P
from vga_fmri.stats import Clusters
from vga_fmri.stats.anova import as_z
from vga_fmri.stats.combined import combined_test
from vga_fmri.stats.linear import Model
from vga_fmri.stats.residual_flips import Clustering, model_test


def model_of(design: Design) -> Model:
    if term := design.term:
        return Model(term.tested, term.nuisance, design.owners)
    return Model.of_mean(design.scales)


def tested_columns(graphs: Sequence[str]) -> list[Column]:
    return [column for column in window_columns(graphs) if column.test or column.name in COMBINED]


def test_term(files: GroupFiles) -> Iterator[Finding | None]:
    model, columns = model_of(files.design), tested_columns(files.cohort.graphs)
    rows = files.rows([column.name for column in columns])
    yield test_combined(files, rows, model)
    for column in (column for column in columns if column.test):
        mask, (values,) = _testable(files, model, rows[column.name])
        if mask.any():
            neighbours = files.domain.neighbours(mask)
            clustering = None if neighbours is None else Clustering(neighbours, VOXEL_P)
            found = model_test(
                values[:, None], model, _flips(files), clustering, n_jobs=files.n_jobs
            )
            evidence = Evidence(
                test=column.test, title=column.title, entities=column.entities, asymmetry=values
            )
            yield _record(files, evidence, model, mask, *found)


def test_combined(files: GroupFiles, rows: Mapping[str, Array], model: Model) -> Finding | None:
    """`rows` holds each score's (rows, places), scaled to equal variance."""
    main = main_score(files.cohort.graphs)
    mask, (asymmetry, *parts) = _testable(
        files, model, *(rows[n] for n in (main, *COMBINED) if n in rows)
    )
    if not mask.any():
        return None
    scores = np.stack(parts, axis=1)
    files.domain.smooth(scores.reshape(-1, scores.shape[2]).T, mask, COMBINED_FWHM)
    found = combined_test(scores, model, _flips(files), files.domain.neighbours(mask), files.n_jobs)
    entities = {"measure": COMBINED_TEST}
    evidence = Evidence(
        test=COMBINED_TEST, title=COMBINED_TEST, entities=entities, asymmetry=asymmetry
    )
    return _record(files, evidence, model, mask, *found)


def _flips(files: GroupFiles) -> Array:
    return files.design.flips(files.cohort.inference)[0]


def _testable(files: GroupFiles, model: Model, *rows: Array) -> tuple[Array, list[Array]]:
    """The places where enough participants have all these values, and the values there."""
    total = np.sum(rows, axis=0)
    starts = np.unique(model.owners, return_index=True)[1]
    testable = files.domain.testable(np.isfinite(total[starts]))
    candidates = np.flatnonzero(testable)
    for part, _, places in model.by_rows_present(total[:, testable]) if testable.any() else ():
        testable[candidates[places]] = part.is_estimable
    mask = files.mask.copy()
    mask[files.mask] = testable
    return mask, [values.compress(testable, axis=1) for values in rows]


def _record(
    files: GroupFiles,
    evidence: Evidence,
    model: Model,
    mask: Array,
    clusters: Clusters,
    signs: Array,
) -> Finding:
    anova, is_t = clusters.anova, model.is_signed and evidence.test != COMBINED_TEST
    statistic, values = ("t", signs * np.sqrt(anova.f)) if is_t else ("F", anova.f)
    z = signs * as_z(anova.p / 2)
    term = files.design.term
    towards = "; positive towards peaks" * model.is_signed
    maps = {
        statistic: (values, f"{statistic} of {files.design.title}{towards * is_t}"),
        "p": (anova.p, "Uncorrected p"),
        "z": (z, f"That p as a two-sided z{towards}"),
    }
    if model.is_signed:
        what = f"Asymmetry, {term.comparison}" if term else "Mean asymmetry, weighted by volumes"
        maps["effect"] = model.estimate(evidence.asymmetry)[0], what + towards
    for stat, (found, description) in maps.items():
        whole = files.domain.expand(found, mask, outside=int(stat == "p"))
        files.write_map("statmap", whole, description, **evidence.entities, stat=stat)
    thresholded = ThresholdedMap(evidence, statistic, values, anova.p, z, clusters, mask, model)
    rows = [
        {
            f"peak_{statistic}": float(values[peak]),
            "df1": anova.df[0],
            "df2": float(anova.df[1][peak]),
        }
        for _, peak in thresholded.surviving(files.cohort.inference)
    ]
    return record_finding(files, thresholded, rows, (f"peak_{statistic}", "df1", "df2"))
