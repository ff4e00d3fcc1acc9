"""Labels on the EEG's clock, and in its formats."""

import mne
import numpy as np
import pytest
from edfio import Edf, EdfAnnotation
from shared import DATA, needs_data
from studies import events, plans, stub_run, write

NIGHT = [(0, 600, "W"), (600, 300, "N1"), (900, 1200, "N2"), (2100, 900, "N3")]
HYPNOGRAMS = DATA / "hypnograms"


def triggers(start, n=150, step=2.0, label="Response/R128"):
    return [(round(start + step * volume, 4), 0, label) for volume in range(n)]


def read(root, name, *options):
    (plan,) = plans(root, "--stages", name, *options)
    return plan.problems[0] if plan.problems else [(s.stage, s.n_volumes) for s in plan.segments]


@pytest.mark.parametrize("seed", range(8))
def test_triggers_give_each_volume_its_stage_despite_drift_and_losses(tmp_path, seed):
    random = np.random.default_rng(seed)
    start, step = random.uniform(5, 500), 2 * (1 + random.uniform(-2e-3, 2e-3))
    marks = triggers(start, 1200, step)
    del marks[random.integers(1, 1199)]
    stub_run(tmp_path, n_volumes=1200)
    write(tmp_path / "night.tsv", events(*NIGHT, *marks, (70, 0, "Stimulus/S  2")))
    middles = start + step * (np.arange(1200) + 0.5)
    expected = [(s, int(((middles >= a) & (middles < a + n)).sum())) for a, n, s in NIGHT]
    assert read(tmp_path, "night.tsv") == expected


def test_slice_triggers_serve_too(tmp_path):
    stub_run(tmp_path)
    write(tmp_path / "night.tsv", events(*NIGHT, *triggers(500, 150 * 32, 1 / 16, "slice")))
    assert read(tmp_path, "night.tsv") == [("W", 50), ("N1", 100)]


def test_a_night_without_triggers_needs_an_offset(tmp_path):
    stub_run(tmp_path)
    write(tmp_path / "night.tsv", events(*NIGHT))
    assert "--stage-offset" in read(tmp_path, "night.tsv")
    assert read(tmp_path, "night.tsv", "--stage-offset=500") == [("W", 50), ("N1", 100)]
    assert "Check --stage-offset" in read(tmp_path, "night.tsv", "--stage-offset=5000")


def test_triggers_of_discarded_volumes_are_not_guessed_away(tmp_path):
    stub_run(tmp_path)
    write(tmp_path / "night.tsv", events(*NIGHT, *triggers(490, 155)))
    assert "155 from 490.00 s" in read(tmp_path, "night.tsv")
    assert read(tmp_path, "night.tsv", "--stage-offset=500") == [("W", 50), ("N1", 100)]


@pytest.mark.parametrize("told_by", ["triggers", "scans"])
def test_a_whole_night_is_cropped_to_its_runs(tmp_path, told_by):
    for number in (1, 2):
        stub_run(tmp_path, f"sub-01_task-sleep_run-{number}")
    marks = triggers(500) + triggers(2000) if told_by == "triggers" else []
    write(tmp_path / "night.tsv", events(*NIGHT, *marks))
    if not marks:
        assert "would score both" in read(tmp_path, "night.tsv", "--stage-offset=500")
        rows = (
            f"func/sub-01_task-sleep_run-{n}_bold.nii.gz\t{t}\n" for n, t in ((1, 500), (2, 2000))
        )
        write(tmp_path / "sub-01/sub-01_scans.tsv", "filename\tstage_offset\n" + "".join(rows))
    assert read(tmp_path, "night.tsv") == [("W", 50), ("N1", 100), ("N2", 50), ("N3", 100)]


def write_brainvision(path, rows):
    common = "[Common Infos]\nCodepage=UTF-8\nDataFile=night.eeg\n"
    header = f"Brain Vision Data Exchange Header File Version 1.0\n{common}"
    write(path.with_suffix(".vhdr"), f"{header}SamplingInterval=2000\n")
    lines = [
        f"Mk{n}={(label if '/' in label else f'Comment/{label}').replace('/', ',')},"
        f"{round(500 * onset) + 1},{max(1, 500 * length)},0\n"
        for n, (onset, length, label) in enumerate(rows, 1)
    ]
    top = f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n"
    write(path, top + "".join(lines))


@pytest.mark.parametrize("name", ["night.edf", "night.vmrk", "night.txt", "night-annot.fif"])
def test_the_formats_of_eeg(tmp_path, name):
    stub_run(tmp_path)
    rows = [(a, n, f"Sleep stage {stage}") for a, n, stage in NIGHT] + triggers(500)
    if name.endswith(".edf"):
        Edf([], annotations=[EdfAnnotation(*row) for row in rows]).write(tmp_path / name)
    elif name.endswith(".vmrk"):
        write_brainvision(tmp_path / name, rows)
    else:
        mne.Annotations(*zip(*rows, strict=True)).save(tmp_path / name)
    assert read(tmp_path, name) == [("W", 50), ("N1", 100)]


@needs_data
def test_a_real_edf_hypnogram(tmp_path):
    """Sleep-EDF's SC4001: stage 1 from 30,630 s, 2 from 30,750 s, and 3 from 31,140 s."""
    stub_run(tmp_path, n_volumes=286)
    path = HYPNOGRAMS / "SC4001EC-Hypnogram.edf"
    assert "--stage-offset" in read(tmp_path, path)
    expected = [("W", 15), ("N1", 60), ("N2", 195), ("N3", 15), ("N2", 1)]
    assert read(tmp_path, path, "--stage-offset=30600") == expected


@needs_data
def test_real_markers_without_stages_give_none(tmp_path):
    stub_run(tmp_path)
    assert not plans(tmp_path, "--stages", HYPNOGRAMS / "sub-32_task-rest_eeg.vmrk")[0].segments


@needs_data
def test_a_real_list_of_codes(tmp_path):
    stub_run(tmp_path, n_volumes=900)
    path = HYPNOGRAMS / "data_full_6hrs_100Hz_hypno_30s.txt"
    assert "--stage-codes" in read(tmp_path, path, "--stage-offset=600")
    options = "--stage-offset=600", "--stage-codes=0=W,1=N1,2=N2,3=N3,4=REM"
    stages, lengths = zip(*read(tmp_path, path, *options), strict=True)
    codes = np.loadtxt(path, int)[20:80].repeat(15)
    assert list(np.repeat(stages, lengths)) == [("W", "N1", "N2", "N3", "REM")[c] for c in codes]
