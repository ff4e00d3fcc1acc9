"""Small studies of denoised runs, as XCP-D or another program leaves them."""

import numpy as np
import pandas as pd
from scipy import signal
from studies import events, save, write

from vga_fmri.demo.study import spiky_noise

NAMES = [f"Area_{letter}" for letter in "ABCDEFGHIJKL"]
VOLUMES = 400
LABELS = events((0, 400, "W"), (400, 400, "N2"))
GAPS = [60, 61, 150, 290]
AFFINE = np.diag([4.0, 4, 4, 1])


def region_series(seed):
    """(volumes, regions): upward events in the first region, and downward in the second's N2."""
    random = np.random.default_rng(seed)
    series = signal.lfilter([1], [1, -0.4], random.standard_normal((len(NAMES), VOLUMES)))
    series[0] = spiky_noise(random, (VOLUMES,))
    series[1, 200:] = -spiky_noise(random, (200,))
    return pd.DataFrame(series.T.round(6), columns=NAMES)


def write_table(path, table, **options):
    return write(path, table.to_csv(**{"sep": "\t", "index": False, "na_rep": "n/a"} | options))


def as_image(series):
    """The regions as a slab of voxels, with zeros around it."""
    values = np.zeros((4, 5, 3, len(series)), np.float32)
    values[1:, 1:, 1] = series.to_numpy().T.reshape(3, 4, -1)
    return values


def xcpd_run(root, name, series, mode="linc", atlas="atlas-Toy_stat-mean", n_dummies=0, gaps=GAPS):
    """`linc` removes the gaps, and `abcd` interpolates them. No `atlas` gives volumes instead."""
    stem = root / name.split("_")[0] / "func" / name
    flags = np.isin(np.arange(len(series)), gaps)
    stored = (
        series.mask(pd.Series(flags), axis=0).interpolate() if mode == "abcd" else series[~flags]
    )
    tables = {"outliers": np.int8(flags), "motion": 0.05 + 0.3 * flags}
    for suffix, column in tables.items():
        table = pd.DataFrame({"framewise_displacement": column[n_dummies:]})
        write_table(stem.with_name(f"{name}_{suffix}.tsv"), table)

    def path(ending):
        return stem.with_name(f"{name}_space-MNI152NLin6Asym_{ending}")

    write(root / "dataset_description.json", {"GeneratedBy": [{"Name": "xcp_d"}]})
    write(stem.with_name(f"{name}_events.tsv"), LABELS)
    write(path("res-2_desc-denoised_bold.json"), {"RepetitionTime": 2})
    write_table(
        path("desc-linc_qc.tsv"), pd.DataFrame({"sub": ["x"], "num_dummy_volumes": n_dummies})
    )
    if not atlas:
        return save(path("res-2_desc-denoised_bold.nii.gz"), as_image(stored[n_dummies:]), AFFINE)
    write(path(f"{atlas}_timeseries.json"), {"SamplingFrequency": "TR"})
    return write_table(path(f"{atlas}_timeseries.tsv"), stored[n_dummies:])


def listed_study(root, tables, **columns):
    """A participant for each table of series. Returns the options that read them."""
    write(root / "scores.tsv", LABELS)
    rows = [
        {"subject": f"{number:02}", "bold": write_table(root / f"p{number}.tsv", table).name}
        for number, table in enumerate(tables, 1)
    ]
    columns = {"repetition_time": 2, "stages": "scores.tsv"} | columns
    return "--runs", write_table(root / "runs.tsv", pd.DataFrame(rows).assign(**columns))


def stored_maps(out):
    """The bytes of every participant's map, under its name without the space or atlas."""
    paths = [*out.glob("sub-*/func/*.tsv"), *out.glob("sub-*/func/*.nii.gz")]
    assert paths
    return {(p.name[:6], p.name.split("_", 2)[2]): p.read_bytes() for p in paths}
