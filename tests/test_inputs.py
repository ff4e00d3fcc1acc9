"""Finding runs, and refusing what cannot be used."""

import gzip
import os
import sys

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from shared import DATA, needs_data
from studies import SPACE, events, plans, run, save, stub_run, write

from vga_fmri.cli.arguments import parse_settings
from vga_fmri.errors import InputError
from vga_fmri.images import open_image
from vga_fmri.inputs.confounds import MOTION, Confounds
from vga_fmri.inputs.runs import Run

NONE = "--stages", "none"
KINDS = "desc-preproc_bold.nii.gz", "desc-brain_mask.nii.gz"
T1W = "sub-01/anat/sub-01_T1w.nii.gz"


def claim_a_huge_size(bold):
    header = nib.load(bold).header
    header.set_data_shape((30000, 30000, 300, 150))
    bold.write_bytes(gzip.compress(header.binaryblock + bytes(100)))


def link_without_content(bold):
    for path in (bold, bold.parents[2] / T1W):
        path.unlink()
        path.symlink_to("../../.git/annex/objects/missing")


def noisy(bold, tr=2.0):
    return save(
        bold, np.random.default_rng(0).integers(999, size=(4, 4, 4, 150), dtype="i2"), tr=tr
    )


FAULTS = {
    "no runs": (lambda bold: bold.unlink(), "no runs"),
    "no labels": (
        lambda bold: next(bold.parent.glob("*.tsv")).unlink(),
        "_bold.nii.gz",
        "--stages",
    ),
    "no T1w": (lambda bold: (bold.parents[2] / T1W).unlink(), "sub-01_T1w", "Add it"),
    "3-D": (lambda bold: save(bold, np.ones((2, 2, 2), "i2")), "_bold.nii.gz", "4-D"),
    "truncated": (
        lambda bold: write(bold, noisy(bold).read_bytes()[:-4000]),
        "_bold.nii.gz",
        "truncated",
    ),
    "short": (
        lambda bold: write(bold, gzip.compress(gzip.decompress(bold.read_bytes())[:-9])),
        "truncated",
    ),
    "empty": (lambda bold: write(bold, b""), "_bold.nii.gz", "not a NIfTI"),
    "no TR": (lambda bold: noisy(bold, None), "RepetitionTime", "sub-01_task-sleep_bold.json"),
    "TR in ms": (
        lambda bold: write(bold.parents[2] / "bold.json", {"RepetitionTime": 2000}),
        "in seconds",
    ),
    "bad sidecar": (lambda bold: write(bold.parents[2] / "bold.json", "{,}"), "bold.json, line 1"),
    "absurd": (claim_a_huge_size, "_bold.nii.gz", "81,000.0 GB"),
    "uneven volumes": (
        lambda bold: write(bold.parents[2] / "bold.json", {"VolumeTiming": [0, 2, 9, 11]}),
        "VolumeTiming",
        "--exclude",
    ),
    "DataLad": (link_without_content, "datalad get", "_bold.nii.gz ", "_T1w.nii.gz"),
}


@pytest.mark.parametrize("level", ["check", "all"])
@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_gets_one_message_and_no_result(tmp_path, capsys, fault, level):
    spoil, *words = FAULTS[fault]
    bold = stub_run(tmp_path / "bids")
    write(bold.with_name("sub-01_task-sleep_events.tsv"), events((0, 300, "W")))
    spoil(bold)
    assert run(tmp_path / "bids", tmp_path / "out", level) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert all(word in message for word in (str(tmp_path / "bids"), *words)), message
    assert not (tmp_path / "out").exists()


def test_damage_inside_a_file_is_found_on_reading(tmp_path):
    content = bytearray(noisy(tmp_path / "bold.nii.gz").read_bytes())
    content[-3000] ^= 1
    with pytest.raises(InputError, match="damaged"):
        open_image(write(tmp_path / "bold.nii.gz", bytes(content))).mean()


def test_a_file_of_several_gzip_members_is_whole(tmp_path):
    plain = noisy(tmp_path / "bold.nii").read_bytes()
    joined = write(
        tmp_path / "bold.nii.gz", gzip.compress(plain[:999]) + gzip.compress(plain[999:])
    )
    assert np.array_equal(open_image(joined).read(), nib.load(tmp_path / "bold.nii").get_fdata())


@pytest.mark.parametrize(("step", "unit"), [(2.1, "sec"), (2100, "msec"), (2100, "sec")])
def test_repetition_time_from_the_header(tmp_path, step, unit):
    save(stub_run(tmp_path), np.ones((2, 2, 2, 150), "i2"), tr=step, unit=unit)
    assert plans(tmp_path, *NONE)[0].runs[0].repetition_time == 2.1


def test_sessions_inheritance_and_filters(tmp_path):
    for name in (
        "ses-a_task-sleep_run-01",
        "ses-a_task-sleep_run-02",
        "ses-b_task-sleep",
        "ses-b_task-rest",
    ):
        stub_run(tmp_path, f"sub-01_{name}", tr=None)
    write(tmp_path / "bold.json", {"RepetitionTime": 4})
    write(tmp_path / "task-sleep_bold.json", {"RepetitionTime": 1})
    write(
        tmp_path / "sub-01/ses-a/func/sub-01_ses-a_task-sleep_run-02_bold.json",
        {"RepetitionTime": 3},
    )
    save(tmp_path / "sub-01/ses-b/anat/sub-01_ses-b_T1w.nii", np.ones((2, 2, 2), "i2"))

    def times(*options):
        return [run.repetition_time for run in plans(tmp_path, *NONE, *options)[0].runs]

    assert times() == [1, 3, 4, 1]
    assert times("--session-label", "ses-b") == [4, 1]
    assert times("--task-id", "rest") == [4]
    query = write(
        tmp_path / "filter.json",
        {"bold": {"run": [2, None], "task": "sleep"}, "t1w": {"session": "b"}},
    )
    assert times("--bids-filter-file", query) == [3, 1]
    assert (
        plans(tmp_path, *NONE, "--bids-filter-file", query)[0].t1w.path.name
        == "sub-01_ses-b_T1w.nii"
    )


def test_echoes_and_phase_are_one_run(tmp_path):
    for echo, seconds in enumerate((0.014, 0.032, 0.05), 1):
        write(tmp_path / f"echo-{echo}_bold.json", {"EchoTime": seconds})
        for part in ("mag", "phase"):
            stub_run(tmp_path, f"sub-01_task-sleep_echo-{echo}_part-{part}")
    assert [run.name for run in plans(tmp_path, *NONE)[0].runs] == [
        "sub-01/func/sub-01_task-sleep_echo-2_part-mag_bold.nii.gz"
    ]


def test_even_volume_timing_gives_the_repetition_time(tmp_path):
    stub_run(tmp_path, tr=1)
    write(tmp_path / "bold.json", {"VolumeTiming": [2.5 * volume for volume in range(150)]})
    assert plans(tmp_path, *NONE)[0].runs[0].repetition_time == 2.5


@pytest.mark.parametrize("corrected", ["moco", "a"])
def test_the_reconstruction_that_the_scanner_left_alone_is_used(tmp_path, corrected):
    for label in (corrected, "z"):
        stub_run(tmp_path, f"sub-01_task-sleep_rec-{label}")
    write(tmp_path / "rec-a_bold.json", {"ImageType": ["ORIGINAL", "MOCO"]})
    (plan,) = plans(tmp_path, *NONE)
    assert "rec-z" in plan.runs[0].name and len(plan.runs) == 1 and corrected in plan.notes[0]


def test_what_looks_like_a_run_and_is_not_used_is_listed(tmp_path, capsys):
    for name in ("sub-01_task-sleep", "sub-01_task-sleep-deep", "sub-P-02_task-sleep"):
        stub_run(tmp_path / "in", name)
    save(tmp_path / "in/sub-01/bold/night.bold.nii", np.ones((2, 2, 2, 9), "i2"))
    assert run(tmp_path / "in", tmp_path / "out", "check", *NONE) == 0
    printed = capsys.readouterr().err
    assert all(word in printed for word in ("sleep-deep", "sub-P-02", "night.bold.nii"))


def stand_ins(root, names):
    for name in names:
        if name.endswith(".nii.gz"):
            save(root / name, np.ones((2, 2, 2, 150)[: 4 if "_bold." in name else 3], "i2"), tr=2)
        elif name.endswith(("timeseries.tsv", "regressors.tsv")):
            rows = [[*MOTION, "white_matter", "csf"], *[["0.001"] * 8] * 150]
            write(root / name, "\n".join(map("\t".join, rows)))
        elif name.endswith(("xfm.txt", "xfm.h5")):
            SimpleITK.WriteTransform(SimpleITK.AffineTransform(3), write(root / name, ""))
        else:
            write(root / name, "{}")


def test_fmriprep_spaces_in_order_of_preference(tmp_path):
    stem = "sub-01/func/sub-01_task-sleep_acq-x"
    spaces = [
        "",
        "_space-T1w",
        f"_space-{SPACE}_res-2",
        f"_space-{SPACE}_res-1",
        "_space-MNI152NLin6Asym",
    ]
    stand_ins(tmp_path, [f"{stem}{space}_{kind}" for space in spaces for kind in KINDS])
    stand_ins(tmp_path, [f"{stem}_echo-1_{KINDS[0]}", f"{stem}_desc-confounds_timeseries.tsv"])
    warp = f"sub-01/anat/sub-01_from-T1w_to-{SPACE}_mode-image_xfm.h5"
    decoys = [
        f"{stem}_from-T1w_to-scanner_mode-image_xfm.txt",
        warp.replace("T1w_to-" + SPACE, SPACE + "_to-T1w"),
    ]
    additions = (
        (decoys, spaces[2]),
        ([warp], spaces[1]),
        ([f"{stem}_from-scanner_to-T1w_mode-image_xfm.txt"], ""),
    )
    for added, space in additions:
        stand_ins(tmp_path, added)
        (plan,) = plans(tmp_path, *NONE)
        assert [run.name for run in plan.runs] == [f"{stem}{space}_{KINDS[0]}"]
        assert (plan.domain.space, plan.problems) == (SPACE, ())


def test_each_reconstruction_has_its_own_confounds(tmp_path):
    for label in ("moco", "orig"):
        stem = f"sub-01/func/sub-01_task-sleep_rec-{label}"
        stand_ins(tmp_path, [f"{stem}_space-{SPACE}_{kind}" for kind in KINDS])
        stand_ins(tmp_path, [f"{stem}_desc-confounds_timeseries.tsv"])
    for label in ("moco", "orig"):
        query = write(tmp_path / "filter.json", {"bold": {"reconstruction": label}})
        (chosen,) = plans(tmp_path, *NONE, "--bids-filter-file", query)[0].runs
        assert [f"rec-{label}" in table.name for table in chosen.confounds] == [True]


def test_cohorts_are_other_spaces(tmp_path, capsys):
    for number in (1, 2):
        stem = f"in/sub-0{number}/func/sub-0{number}_task-a_space-MNIPediatricAsym_cohort-{number}"
        stand_ins(tmp_path, [f"{stem}_{kind}" for kind in KINDS])
    assert run(tmp_path / "in", tmp_path / "out", "all", *NONE, "--denoise=none") == 1
    assert "sub-02" in capsys.readouterr().err and not list(tmp_path.glob("out/group/*.nii.gz"))


@pytest.mark.parametrize(
    ("spoiled", "options", "word"),
    [
        ("xfm.h5", [], "xfm.h5"),
        ("timeseries.tsv", [], "timeseries.tsv"),
        ("", ["--confounds=typo"], "typo"),
    ],
)
def test_check_finds_what_tables_and_headers_show(tmp_path, spoiled, options, word):
    stem = "sub-01/func/sub-01_task-sleep"
    names = [f"{stem}_space-T1w_{kind}" for kind in KINDS]
    names += [f"{stem}_desc-confounds_timeseries.tsv"]
    stand_ins(tmp_path, [*names, f"sub-01/anat/sub-01_from-T1w_to-{SPACE}_mode-image_xfm.h5"])
    assert not plans(tmp_path, *NONE)[0].problems
    for path in tmp_path.rglob(f"*_{spoiled}"):
        write(path, "a\n1\n")
    assert word in plans(tmp_path, *NONE, *options)[0].problems[0]


def test_a_condition_cannot_take_a_contrasts_name(tmp_path, capsys):
    bold = stub_run(tmp_path / "in", n_volumes=450)
    rows = (0, 300, "A"), (300, 300, "B"), (600, 300, "AvsB")
    write(bold.with_name("sub-01_task-sleep_events.tsv"), events(*rows))
    assert run(tmp_path / "in", tmp_path / "out", "check", "--contrast=A:B") == 1
    assert "AvsB would name two tests" in capsys.readouterr().err


@needs_data
def test_the_names_of_a_real_fmriprep_output(tmp_path):
    stand_ins(tmp_path / "fmriprep", (DATA / "fmriprep/files.txt").read_text().split())
    found = plans(tmp_path, *NONE)
    assert [(len(plan.runs), plan.domain.space, plan.problems) for plan in found] == [
        (3, SPACE, ())
    ] * 2


def confounds(tmp_path, table, n_volumes):
    image = open_image(save(tmp_path / "bold.nii", np.ones((2, 2, 2, n_volumes), "i2")))
    return Confounds.of(Run("bold", image, 2.0, (table,)))


@needs_data
def test_a_real_confounds_table(tmp_path):
    from vga_fmri.denoise import framewise_displacement

    table = next((DATA / "fmriprep").glob("*.tsv"))
    columns = confounds(tmp_path, table, len(table.read_text().splitlines()) - 1)
    stated = columns.select(["framewise_displacement"])[0]
    assert np.allclose(
        framewise_displacement(np.column_stack(columns.select(MOTION))), stated, atol=1e-6
    )


def test_confounds_as_spreadsheets_save_them(tmp_path):
    text = "Exported\r\nA_1;a_2;fd\r\n1,5;2;n/a\r\n\r\n-3E-2;4;0,1\r\n\r\n".encode("utf-16")
    table = write(tmp_path / "table.tsv", text)
    assert np.column_stack(confounds(tmp_path, table, 2).select(["a_*", "fd"])).tolist() == [
        [1.5, 2, 0],
        [-0.03, 4, 0.1],
    ]
    with pytest.raises(InputError, match=r"2 rows.* 3 volumes"):
        confounds(tmp_path, table, 3)
    with pytest.raises(InputError, match="no confound is named 'b'"):
        confounds(tmp_path, table, 2).select(["b"])
    with pytest.raises(InputError, match="line 2: 'n/a' is not a number, in a"):
        confounds(tmp_path, write(table, "a\tb\nn/a\t2\n1\t3\n"), 2).select(["a"])


def test_settings_files_and_arguments_agree(tmp_path):
    text = 'min_volumes = 50\ngraph = "hvg"\nwork-dir = "w"\nsubmit = "slurm"\n'
    text += 'sbatch = ["--qos=a b"]\n'
    text += 'contrast = ["W:N2"]\n[stage-codes]\n"-2" = "N1"\n0 = "W"\n'
    config = write(tmp_path / "settings.toml", text.replace("\n", "\r\n").encode("utf-8-sig"))
    settings = parse_settings(["in", "out", "all", "--config", str(config), "--min-volumes=60"])
    assert (settings.mapping.min_volumes, settings.mapping.graph) == (60, ("hvg",))
    assert settings.labelling.stage_codes == ("-2=N1", "0=W")
    assert settings.execution.work_dir == tmp_path / "w"
    assert parse_settings(settings.arguments()) == settings


@pytest.mark.parametrize(
    ("text", "cause"), [("min-volume = 5", "min-volume"), ("stages = none", "line 1")]
)
def test_a_bad_settings_file_is_named(tmp_path, capsys, text, cause):
    assert run("in", "out", "all", "--config", write(tmp_path / "s.toml", text)) == 1
    assert all(
        word in "".join(message) for message in [capsys.readouterr()] for word in ("s.toml", cause)
    )


def test_a_page_that_is_not_ours_is_not_replaced(tmp_path, capsys):
    stub_run(tmp_path / "bids")
    write(tmp_path / "out/index.html", "mine")
    assert run(tmp_path / "bids", tmp_path / "out", "all", *NONE) == 1
    assert "would replace it" in capsys.readouterr().err


def test_another_datasets_folder_is_not_written_to(tmp_path, capsys):
    stub_run(tmp_path / "bids")
    write(tmp_path / "out/dataset_description.json", {"GeneratedBy": [{"Name": "fMRIPrep"}]})
    assert run(tmp_path / "bids", tmp_path / "out", "all", *NONE) == 1
    assert "another dataset" in capsys.readouterr().err
    assert os.listdir(tmp_path / "out") == ["dataset_description.json"]  # noqa: PTH208


def test_raw_runs_without_niimath_say_how_to_get_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "niimath", None)
    write(stub_run(tmp_path).with_name("sub-01_task-sleep_events.tsv"), events((0, 300, "W")))
    for level, status in (("check", 0), ("participant", 1)):
        assert run(tmp_path, tmp_path / "out", level) == status
        assert "pip install '.[builtin]'" in capsys.readouterr().err
