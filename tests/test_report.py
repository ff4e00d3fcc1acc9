"""The pages, the figures, and OUT_DIR as a BIDS dataset."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from studies import (
    REPOSITORY,
    events,
    run,
    standard_study,
    table,
    write,
)

from vga_fmri.drawing.pictures import paint
from vga_fmri.report.references import references


def test_users_text_stays_text(tmp_path):
    bids = standard_study(tmp_path / "<b>&", 1)
    write(
        next(bids.rglob("*events.tsv")),
        events((0, 1000, "=<script>x")) + "damaged\n" + "5\t1\tcue\n" * 3,
    )
    assert run(bids, tmp_path / "out", "all") == 0
    page = (tmp_path / "out/sub-01.html").read_text()
    assert "&lt;b&gt;&amp;" in page and "<b>&" not in page and "<script" not in page
    assert set(table(tmp_path / "out", "*segments.tsv")["stage"]) == {"scriptx"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("page", ["index.html", "sub-01.html"])
def test_pages_work_alone_in_a_browser(finished, tmp_path, page):
    probe = """<script>addEventListener("load", () => { document.title = JSON.stringify({
        images: [...document.images].map(image => image.naturalWidth),
        fetched: performance.getEntriesByType("resource").map(entry => entry.name),
        canvas: [...document.querySelectorAll("canvas")].map(canvas => canvas.toDataURL().length),
    })})</script>"""

    def inspect(document):
        path = write(tmp_path / "page.html", document.replace("</body>", f"{probe}</body>"))
        flags = "--headless --disable-gpu --no-first-run --disable-background-networking"
        flags += " --disable-component-update --dump-dom"
        command = [
            "chromium",
            *flags.split(),
            f"--user-data-dir={tmp_path}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        result = subprocess.run(
            [*command, "--virtual-time-budget=3000", path.as_uri()],
            capture_output=True,
            text=True,
            timeout=90,
        )
        return json.loads(re.search("<title>(.*?)</title>", result.stdout)[1])

    text = (finished / "out" / page).read_text()
    state = inspect(text)
    assert len(state["images"]) >= 4 and all(state["images"]) and state["fetched"] == []
    for document in re.findall('srcdoc="(.*?)"', text, re.DOTALL)[:1]:
        state = inspect(html.unescape(document))
        assert state["fetched"] == [] and max(state["canvas"]) > 20_000


def test_the_page_opens_with_what_survives_across_the_study(copied, capsys):
    assert run(*copied, "group") == 0
    page, terminal = (copied[1] / "index.html").read_text(), capsys.readouterr().out
    claims = re.findall("<summary><b>(.*?):</b>", page)
    found = table(copied[1], "findings.tsv")
    assert len(claims) == len(found) > 0 and all(claim in terminal for claim in claims)
    clusters = table(copied[1], "results.tsv").query("test == 'combined' and p_study <= 0.05")
    for claim, row in zip(claims[-len(clusters) :], clusters.itertuples(), strict=True):
        assert row.side in claim and f"{row.size_voxels} voxels" in claim
    sections = (
        "What was found",
        "The mean of the whole brain",
        "Clusters",
        "Reliability",
        "The paper's tests",
    )
    assert re.findall("<h2>(.*?)</h2>", page) == [*sections, "Details"]
    assert page.count("Controls: skewness") == len(claims) and "<details open" not in page


def test_figures_are_fit_to_print(finished):
    folder = finished / "out/group/figures"
    for name in (
        "findings",
        "surfaces",
        "stages",
        "contrasts",
        "signed",
        "finding1",
        "participants",
    ):
        (png,), (svg,) = (folder.glob(f"*desc-{name}_*.{kind}") for kind in ("png", "svg"))
        assert Image.open(png).info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert "</text>" in svg.read_text()
    rows = re.findall(r">(\w+) cluster", next(folder.glob("*stages_maps.svg")).read_text())
    assert rows and all(int(count) > 0 for count in rows)


def test_opposite_effects_get_opposite_colours():
    peaks, nothing, pits = paint(np.zeros((1, 3, 3)), np.array([[4.0, 0, -4]]), (2, 6))[0]
    assert peaks[0] > peaks[2] and pits[2] > pits[0] and not nothing.any()


def test_table_1_follows_from_the_segments(finished):
    used = [
        table(own, "*segments.tsv").query("used and stage == 'W'")
        for own in finished.glob("out/sub-*/")
    ]
    minutes = [own["n_volumes"].sum() * 2 / 60 for own in used]
    row = table(finished / "out", "stages.tsv").set_index("stage").loc["W"]
    assert row.minutes == f"{np.median(minutes):.3g} ({min(minutes):.3g} to {max(minutes):.3g})"
    assert (row.participants, row.segments) == (7, "1 (1 to 1)")


def test_every_work_that_the_methods_cite_has_its_doi(finished):
    template = (REPOSITORY / "vga_fmri/report/templates/methods.html").read_text()
    for work in re.findall(r"[A-Z]\w+(?: et al\.| & \w+)?, \d{4}", html.unescape(template)):
        assert references(work), work
    methods = (finished / "out/index.html").read_text().partition('id="methods"')[2]
    assert "repetition time was 2 s" in methods and "doi:10.1038/s41592-018-0235-4" in methods


def test_the_bids_validator_finds_no_error(finished):
    command = [Path(sys.executable).with_name("bids-validator-deno"), finished / "out", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []


def test_pybids_finds_maps_by_stage_and_graph(finished):
    from bids import BIDSLayout

    layout = BIDSLayout(finished / "out", validate=False, is_derivative=True)
    wanted = {"stage": "N2", "graph": "vg", "suffix": "cdf", "extension": ".nii.gz"}
    assert len(layout.get(**wanted)) == 14
    (file,) = layout.get(subject="01", view="top", **wanted)
    assert file.get_metadata()["Pieces"][0]["stage"] == "N2"


def test_sources_are_bids_uris_that_lead_to_files(finished):
    out = finished / "out"
    links = json.loads((out / "dataset_description.json").read_text())["DatasetLinks"] | {"": "."}
    for sidecar in [*out.glob("sub-01/func/*.json"), *out.glob("group/*map.json")]:
        assert str(finished) not in sidecar.read_text()
        for scheme, dataset, name in (
            uri.split(":") for uri in json.loads(sidecar.read_text())["Sources"]
        ):
            assert scheme == "bids" and (out / links[dataset] / name).is_file()
