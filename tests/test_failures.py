"""Each test causes a fault, and then shows that nothing was lost or mixed up."""

import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from studies import COMMAND, REPOSITORY, events, maps, run, standard_study, table, write

from benchmarks import memory
from vga_fmri import costs
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.execution import resources
from vga_fmri.execution.publishing import publish
from vga_fmri.inputs.study import Study
from vga_fmri.outputs.migration import FORMAT_VERSION
from vga_fmri.outputs.records import Outputs
from vga_fmri.outputs.staging import Staged, Writer
from vga_fmri.settings import Execution

EXAMPLE = REPOSITORY / "bids_examples/events"


def raw_example(out, *options, bids=EXAMPLE):
    return [
        str(word)
        for word in (bids, out, "participant", "--config", EXAMPLE / "settings.toml", *options)
    ]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    assert run(*raw_example(out, "--nprocs=1")) == 0
    return maps(out)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):  # folders come and go during a search
            if condition():
                return
        time.sleep(0.002)
    pytest.fail("waited in vain")


def command_line(process):
    """Empty once the process has ended."""
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def assert_whole(out):
    for path in out.rglob("[!.]*.nii.gz"):
        assert gzip.decompress(path.read_bytes())


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_kill_9_at_many_moments(tmp_path, undisturbed):
    moments = [
        ".work/**/realigned.nii",
        ".work/**/rigid.mat",
        ".work/**/*.staged",
        "sub-01/func/*.nii.gz",
    ]
    for moment in moments:
        job = psutil.Popen([*COMMAND, *raw_example(tmp_path, "--nprocs=2")])
        wait_for(lambda moment=moment: next(tmp_path.glob(moment), None))
        family = job.children(recursive=True)
        for process in [job, *family[: len(family) * (moment != moments[0])]]:
            with suppress(psutil.NoSuchProcess):
                process.kill()  # the first time, the children are left to notice
        wait_for(lambda family=family: not any(map(command_line, family)))
        assert_whole(tmp_path)
        assert Outputs(tmp_path, "sub-01").why_unfinished() or maps(tmp_path) == undisturbed
    assert run(*raw_example(tmp_path, "--nprocs=2")) == 0
    assert maps(tmp_path) == undisturbed
    assert not list(tmp_path.glob("sub-01/**/.*"))


@pytest.mark.parametrize("nprocs", [1, 2])
def test_a_killed_worker_is_reported_and_does_not_hang(tmp_path, nprocs):
    job = psutil.Popen(
        [*COMMAND, *raw_example(tmp_path, f"--nprocs={nprocs}")], stderr=subprocess.PIPE, text=True
    )
    wait_for(lambda: next(tmp_path.glob(".work/**/template.nii"), None))
    workers = [
        child for child in job.children(recursive=True) if "spawn_main" in command_line(child)
    ]
    workers[-1].send_signal(signal.SIGKILL)
    assert "sub-01: its process was killed" in job.communicate(timeout=60)[1]
    assert job.returncode == 1


def test_files_that_cannot_grow(tmp_path, undisturbed):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    failed = subprocess.run(
        [*COMMAND, *raw_example(tmp_path)], preexec_fn=limit, capture_output=True, text=True
    )
    assert failed.returncode == 1 and "disk" in failed.stderr and "Traceback" not in failed.stderr
    assert not maps(tmp_path)
    assert run(*raw_example(tmp_path)) == 0
    assert maps(tmp_path) == undisturbed


def test_a_disk_that_fills_while_publishing(tmp_path, undisturbed):
    out = tmp_path / "out"
    out.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", out], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        arguments = raw_example(out, "-w", tmp_path / "work")
        failed = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
        assert (
            failed.returncode == 1
            and "is full" in failed.stderr
            and "Traceback" not in failed.stderr
        )
        assert_whole(out)
        assert maps(out) and Outputs(out, "sub-01").why_unfinished()
        subprocess.run(["mount", "-o", "remount,size=99m", out], check=True)
        assert run(*arguments) == 0
        assert maps(out) == undisturbed
    finally:
        subprocess.run(["umount", "-l", out], check=True)


def test_new_labels_redo_the_maps_but_not_the_registration(tmp_path):
    bids, out = shutil.copytree(EXAMPLE, tmp_path / "bids"), tmp_path / "out"
    assert run(*raw_example(out, bids=bids)) == 0
    anatomy = next(out.glob(".work/**/positions.npy"))
    registered, mine = (
        anatomy.stat().st_mtime_ns,
        write(out / "sub-01/func/sub-01_stage-N2_notes.txt", "mine"),
    )
    assert not list(out.glob(".work/**/realigned.nii"))
    write(next(bids.rglob("*events.tsv")), events((0, 120, "W"), (120, 120, "REM")))
    assert run(*raw_example(out, bids=bids)) == 0
    assert any("REM" in name for name in maps(out)) and not any(
        "stage-N2" in name for name in maps(out)
    )
    assert anatomy.stat().st_mtime_ns == registered and mine.read_text() == "mine"


def test_only_what_changed_or_went_missing_is_redone(copied):
    bids, out = copied
    assert run(bids, out, "all") == 0
    before, first = dates(out), maps(out)
    assert run(bids, out, "all") == run(bids, out, "check") == 0
    assert {p: d for p, d in dates(out).items() if "logs" not in p.parts}.items() <= before.items()
    next(bids.glob("sub-02/func/*timeseries.tsv")).touch()
    next(out.glob("sub-05/func/*cdf.nii.gz")).unlink()
    assert run(bids, out, "all", "--nprocs=1") == 0
    redone = {
        p.parent.name
        for p, date in dates(out).items()
        if p.name.endswith("record.json") and date != before[p]
    }
    assert redone == {"sub-02", "sub-05", "group"}
    assert maps(out) == first


def test_one_failure_stops_no_other_and_never_reaches_the_group(copied, capsys):
    bids, out = copied
    standard_study(bids, 1, first=8)
    write(next(bids.glob("sub-01/func/*timeseries.tsv")), "trans_x\n1\n")
    write(next(bids.glob("sub-02/func/*events.tsv")), events((0, 9000, "W")))
    assert run(bids, out, "all") == 1
    printed = capsys.readouterr()
    assert (
        "6 of 8 participants are finished" in printed.out
        and "Failed: sub-01, sub-02" in printed.err
    )
    assert "1 rows" in printed.err and "Traceback" not in printed.err
    assert run(bids, out, "group") == 1
    assert all(
        word in "".join(text)
        for text in [capsys.readouterr()]
        for word in ("sub-01 (", "sub-02 (", "--participant-label")
    )
    assert (
        run(
            bids, out, "group", "--graph=vg", "--participant-label", *(f"0{n}" for n in range(3, 9))
        )
        == 0
    )
    assert table(out, "tests.tsv")["n_participants"][0] == 6


def test_jobs_at_the_same_time(finished, tmp_path):
    labels = "01", "01", "02"
    arguments = finished / "bids", tmp_path, "participant", "-w", tmp_path / "work", "--nprocs=1"
    jobs = [
        subprocess.Popen([*COMMAND, *arguments, "--participant-label", label]) for label in labels
    ]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert maps(tmp_path) == {
        k: v for k, v in maps(finished / "out").items() if k[:6] in ("sub-01", "sub-02")
    }
    assert (tmp_path / "logs/sub-01.log").read_text().count('Executing "write_maps"') == 1


def test_an_abandoned_attempts_files_are_cleared(tmp_path, monkeypatch):
    def staged(*names):
        for name in names:
            Writer(tmp_path / names[0], {}).table(f"sub-01/{name}", "", "")
        return Staged((tmp_path / names[0],), {})

    def fail_on_b(source, target):
        if "b.tsv" in str(source):
            raise OSError
        target.touch()

    outputs = Outputs(tmp_path / "out", "sub-01")
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(shutil, "copyfile", fail_on_b)
        publish(outputs, staged("a", "b"), "old")
    assert outputs.why_unfinished() and (tmp_path / "out/sub-01/a.tsv").exists()
    publish(outputs, staged("c"), "new")
    assert sorted(p.name for p in tmp_path.glob("out/sub-01/*")) == [
        "c.json",
        "c.tsv",
        "sub-01_record.json",
    ]


def test_a_newer_format_is_refused(copied, capsys):
    path = copied[1] / "sub-01/sub-01_record.json"
    write(path, json.loads(path.read_text()) | {"FormatVersion": FORMAT_VERSION + 1})
    assert run(*copied, "group") == 1
    assert "Upgrade" in capsys.readouterr().err


def test_limits_default_to_the_allocation(tmp_path, monkeypatch, capsys):
    for name, value in (("SLURM_CPUS_ON_NODE", "1"), ("SLURM_MEM_PER_CPU", "300")):
        monkeypatch.setenv(name, value)
    assert (resources.processors(Execution()), resources.memory_mb(Execution())) == (1, 300)
    assert resources.processors(Execution(nprocs=3)) == 3
    assert run(*raw_example(tmp_path / "out")) == 1
    assert "MB of memory, and 300 MB are allowed" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("case", "peak_mb"), [((40, 2400, 20), 3046), ((8, 30_000, 2), 1471)])
def test_estimates_cover_the_peaks_that_the_benchmark_measured(tmp_path, case, peak_mb):
    plan = Study(parse_settings(memory.write_study(tmp_path, *case))).plan("01")
    assert peak_mb < costs.participant_mb(plan) < 1.5 * peak_mb


WATCHER = """
import atexit, os, sys
def note(text):
    with open(os.environ["WATCH"], "a") as log:
        print(text, file=log)
def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        note(event)
        raise OSError("the test allows no network")
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and "bids_examples" in str(arguments[0]):
        note("wrote to the input")
def threads():
    import threadpoolctl
    note(max([1, *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())]))
sys.addaudithook(audit)
atexit.register(threads)
"""


def test_no_network_no_extra_threads_and_no_writable_home(tmp_path, undisturbed):
    write(tmp_path / "site/sitecustomize.py", WATCHER)
    environment = {
        k: v for k, v in os.environ.items() if "NO_ET" not in k and not k.endswith("THREADS")
    }
    nowhere = str(write(tmp_path / "file", "") / "home")
    environment |= {
        "PYTHONPATH": str(tmp_path / "site"),
        "WATCH": str(tmp_path / "seen"),
        "HOME": nowhere,
    }
    environment |= {"OPENBLAS_NUM_THREADS": "2"}
    arguments = ["all" if word == "participant" else word for word in raw_example(tmp_path / "out")]
    subprocess.run([*COMMAND, *arguments], env=environment, check=True)
    assert set((tmp_path / "seen").read_text().split("\n")) == {"1", ""}
    assert maps(tmp_path / "out") == undisturbed


def degrees_in_a_new_process(limit=resource.RLIM_INFINITY, **variables):
    code = "import vga_fmri; print(vga_fmri.degrees([1, 3, 2, 5, 1, 1, 4, 9, 2, 3]).tolist())"
    result = subprocess.run(
        [sys.executable, "-B", "-c", code],
        env=os.environ | variables,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert result.stdout.strip() == "[1, 3, 2, 6, 4, 4, 4, 6, 2, 2]", result.stderr


def test_numba_caches_that_are_unwritable_full_or_shared(tmp_path):
    only = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    degrees_in_a_new_process(NUMBA_CACHE_DIR=str(write(tmp_path / "file", "") / "cache"), **only)
    degrees_in_a_new_process(limit=100, NUMBA_CACHE_DIR=str(tmp_path / "full"), **only)
    degrees_in_a_new_process(NUMBA_CACHE_DIR=str(tmp_path / "shared"), **only)
    degrees_in_a_new_process(
        NUMBA_CACHE_DIR=str(tmp_path / "shared"), NUMBA_CPU_NAME="generic", **only
    )
    assert len(list(tmp_path.glob("shared/**/*fill_degrees*.nbi"))) == 2
