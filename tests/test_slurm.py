import json
import re
import shutil
import subprocess
import time

import pytest
from denoised import listed_study, region_series
from studies import REPOSITORY, maps, run, standard_study, stub_run, write

SLURM = "--submit", "slurm"


@pytest.fixture
def slurm():
    if (
        not shutil.which("scontrol")
        or subprocess.run(["scontrol", "ping"], capture_output=True).returncode
    ):
        pytest.skip("no Slurm is running")


def finish(printed):
    """Wait for the jobs that a submission printed, and return their ids."""
    jobs, deadline = re.findall(r"Submitted job (\d+)", printed), time.monotonic() + 600
    while subprocess.check_output(["squeue", "--noheader", "--jobs", ",".join(jobs)]):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return jobs


def test_scripts_can_be_seen_without_submitting(finished, tmp_path, capsys):
    options = (
        "--partition=short",
        "--account=lab",
        "--sbatch=--mem-per-cpu=3G",
        "--sbatch=-q long",
        "--dry-run",
    )
    assert (
        run(
            finished / "bids",
            tmp_path / "a b",
            "all",
            *SLURM,
            *options,
            "--launcher=printf '%s\\n'",
            "--stage-column=trial type",
        )
        == 0
    )
    printed = capsys.readouterr().out
    array, group = (next(tmp_path.rglob(f"{name}.sh")) for name in ("participants", "group"))
    assert array.read_text() in printed and "--dependency=afterany:JOB_ID" in printed
    directives = re.findall("#SBATCH (.*)", array.read_text())
    assert {
        "--array=0-6",
        "--partition=short",
        "--account=lab",
        "--mem-per-cpu=3G",
        "-q long",
    } <= set(directives)
    assert "--mem=" not in group.read_text()
    words = subprocess.check_output(
        ["bash", array], env={"SLURM_ARRAY_TASK_ID": "2", "PATH": "/usr/bin:/bin"}, text=True
    )
    expected = [
        finished / "bids",
        tmp_path / "a b",
        "participant",
        "--stage-column=trial type",
        "--participant-label",
        "03",
    ]
    assert words.splitlines() == list(map(str, expected))
    assert not list(tmp_path.rglob("*.unfinished"))


def test_the_route_is_fixed_at_submission(tmp_path):
    stub_run(tmp_path / "bids")
    assert (
        run(
            tmp_path / "bids", tmp_path / "out", "participant", "--stages=none", *SLURM, "--dry-run"
        )
        == 0
    )
    (script,) = tmp_path.rglob("*.sh")
    assert "--registration=builtin" in script.read_text()
    assert re.search(r"--time=\d+\n#SBATCH --mem=\d{4}M", script.read_text())


def test_a_study_on_slurm_equals_a_local_run(slurm, finished, tmp_path, capsys):
    bids, out = shutil.copytree(finished / "bids", tmp_path / "it's $HOME"), tmp_path / "out 100%j"
    unscored = next(standard_study(bids, 1, first=8).glob("sub-08/func/*events.tsv"))
    unscored.unlink()
    bold = next(bids.glob("sub-03/func/*bold.nii.gz"))
    good = bold.read_bytes()
    write(bold, good[:-9000] + bytes(100) + good[-8900:])  # no header shows that
    assert run(bids, out, "all", *SLURM) == 0
    assert len(finish(capsys.readouterr().out)) == 2
    assert "unfinished participants: sub-03" in next(out.rglob("group-*.out")).read_text()

    write(bold, good)
    assert run(bids, out, "all", *SLURM) == 0
    finish(capsys.readouterr().out)
    assert len(list(out.rglob("participant-*.out"))) == 7 + 1
    assert maps(out) == maps(finished / "out")
    assert run(bids, out, "all", *SLURM) == 0
    assert "nothing to submit" in capsys.readouterr().out


def test_raw_data_are_submitted_once_as_typed_and_from_within_a_job(
    slurm, tmp_path, capsys, monkeypatch
):
    example = REPOSITORY / "bids_examples/events"
    command = example, tmp_path, "participant", "--config", example / "settings.toml", *SLURM
    partition = subprocess.check_output(["sinfo", "-h", "-o", "%R"], text=True).split()[0]
    stale = {"SBATCH_PARTITION": "none", "SBATCH_TIMELIMIT": "1", "SLURM_MEM_PER_CPU": "100"}
    for name, value in stale.items():
        monkeypatch.setenv(name, value)
    assert run(*command, "--partition", partition, "--sbatch=--time=17") == 0
    printed = capsys.readouterr().out
    assert "00:17:00" in subprocess.check_output(["scontrol", "show", "job"], text=True)
    finish(printed)
    assert maps(tmp_path) and run(*command) == 0
    assert "nothing to submit" in capsys.readouterr().out


def test_a_refusal_is_passed_on(slurm, tmp_path, capsys):
    assert (
        run(
            standard_study(tmp_path / "bids", 1),
            tmp_path / "out",
            "all",
            *SLURM,
            "--partition=none",
        )
        == 1
    )
    assert "invalid partition" in capsys.readouterr().err.lower()


def test_a_nipype_plugin_gives_the_same_maps(slurm, finished, tmp_path):
    plugin = (
        "--nipype-plugin=SLURM",
        "--nipype-plugin-args",
        json.dumps({"sbatch_args": "--time=5"}),
    )
    assert run(finished / "bids", tmp_path, "participant", "--participant-label=01", *plugin) == 0
    assert maps(tmp_path) == {
        k: v for k, v in maps(finished / "out").items() if k.startswith("sub-01")
    }


def test_regions_on_slurm_equal_a_local_run(slurm, tmp_path, capsys):
    options = listed_study(tmp_path, map(region_series, range(6)))
    assert run(tmp_path, tmp_path / "there", "all", *options, *SLURM) == 0
    assert len(finish(capsys.readouterr().out)) == 2
    assert run(tmp_path, tmp_path / "here", "all", *options) == 0
    here, there = (
        (tmp_path / name / "group/results.tsv").read_text() for name in ("here", "there")
    )
    assert here == there and "Area_A" in here
    assert run(tmp_path, tmp_path / "there", "all", *options, *SLURM) == 0
    assert "nothing to submit" in capsys.readouterr().out
