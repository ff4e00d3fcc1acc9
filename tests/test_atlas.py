"""--atlas: names for clusters, and tests by region."""

from collections import Counter

import numpy as np
import pytest
from oracle import weighted_t
from scipy import stats
from shared import DATA, needs_data
from studies import ALWAYS, GRID, IN_N2, SPACE, load, run, save, table, windows, write

from vga_fmri.cli.arguments import parse_settings
from vga_fmri.domains import Voxels
from vga_fmri.group import store
from vga_fmri.group.cohort import gather_cohort
from vga_fmri.group.study import analyse_study
from vga_fmri.images import Image
from vga_fmri.inputs.atlases import open_atlas
from vga_fmri.registration.template import mni_grid

DOMAIN = Voxels(SPACE, GRID)
NAMES = "index\tname\n0\tBackground\n3\talways\n7\t=in N2\n12\tquiet\n"


def labels():
    values = np.zeros(GRID.shape, np.int16)
    values[ALWAYS], values[IN_N2], values[7:10, 12:14, 9:11] = 3, 7, 12
    return values


def finer(values):
    """The same labels on a grid twice as fine, which runs the other way in x."""
    steps = np.diag([-0.5, 0.5, 0.5, 1])
    steps[:3, 3] = GRID.shape[0] - 0.75, -0.25, -0.25
    return np.kron(values, np.ones((2, 2, 2), values.dtype))[::-1], GRID.affine @ steps


def test_clusters_get_names_and_regions_get_tests(copied):
    bids, out = copied
    atlas = save(bids / f"tpl-{SPACE}_res-02_atlas-Toy_dseg.nii.gz", *finer(labels()))
    write(bids / f"tpl-{SPACE}_atlas-Toy_dseg.tsv", NAMES)
    assert run(bids, out, "group", "--atlas", atlas, "--graph=vg") == 0
    results = table(out, "results.tsv").query("test == 'signed-vg' and contrast == 'N2'")
    clusters, regions = results.dropna(subset="size_voxels"), results[results.size_voxels.isna()]
    assert set(clusters["region"]) == {"always", "'=in N2"}
    assert set(regions["region"]) == {"always", "'=in N2", "quiet"}
    values, volumes = windows(out, "N2", "asymmetry_vg")
    _, _, t = weighted_t(values[:, labels() == 12].mean(axis=1), volumes)
    quiet = regions.set_index("region").loc["quiet"]
    assert [quiet.statistic, quiet.p] == pytest.approx([t, 2 * stats.t.sf(abs(t), 6)], 1e-3)
    row = table(out, "regions.tsv").set_index(["participant_id", "stage", "region"])
    stored = load(out, "sub-02_*stage-W_windows.nii.gz")[labels() == 3]
    assert row.loc["sub-02", "W", "always"].asymmetry_vg == pytest.approx(stored[:, 0].mean(), 1e-4)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("toy_dseg.tsv", "name\tcolor\tindex\nalways\t#f00\t3\nb\t#0f0\t7\nc\t#00f\t12\n"),
        ("toy_dseg.txt", "# a lookup table\n3  always  255 0 0 0\n7  b  0 9 0 0\n12  c  0 0 9 0\n"),
        ("toy_labels.csv", "ROI Label,ROI Name,R\r\n3,always\u00a0,1\r\n7,b,2\r\n12,c,3\r\n"),
    ],
)
def test_names_as_atlases_come(tmp_path, name, text):
    write(tmp_path / "participants.tsv", "participant_id\nsub-01\n")
    write(tmp_path / name, text)
    atlas = open_atlas(save(tmp_path / "toy_dseg.nii", np.float32(labels())), DOMAIN)
    assert atlas.regions.names == ("always", "b", "c")
    assert atlas.name_of(np.flatnonzero(labels() == 7)) == "b" and atlas.name_of([0]) is None


def test_no_stored_file_is_read_twice(finished, tmp_path, monkeypatch):
    atlas = save(tmp_path / "toy_dseg.nii", labels())
    write(tmp_path / "toy_dseg.tsv", "index\tname\tnetwork\n3\ta\tloud\n7\tb\tloud\n12\tc\tn/a\n")
    words = finished / "bids", finished / "out", "group", "--atlas", atlas, "--n-permutations=63"
    opened, values_at = Counter(), Image.values_at

    def counting(image, voxels):
        opened[image.path] += 1
        return values_at(image, voxels)

    monkeypatch.setattr(Image, "values_at", counting)
    monkeypatch.setattr(store, "MEMORY_FOR_CELLS", 1)
    study = analyse_study(gather_cohort(parse_settings(list(map(str, words)))), tmp_path)
    assert len(opened) > 100 and set(opened.values()) == {1} and study.findings
    means = table(tmp_path, "means.tsv.staged").query("region == 'loud'")
    regions = table(tmp_path, "regions.tsv.staged").query("region != 'c'")
    expected = regions.groupby(["stage", "participant_id"]).asymmetry_vg.mean()
    found = means.set_index(["stage", "participant_id"]).asymmetry_vg.sort_index()
    assert found.tolist() == pytest.approx(expected.tolist(), rel=1e-4)


def test_a_lone_mask_needs_no_names(tmp_path):
    atlas = open_atlas(save(tmp_path / "thalamus.nii.gz", np.uint8(labels() == 3)), DOMAIN)
    assert atlas.regions.names == ("thalamus",)


@needs_data
def test_schaefers_atlas_as_it_is_published():
    (path,) = DATA.glob("schaefer/*.nii.gz")
    atlas = open_atlas(path, Voxels(SPACE, mni_grid(3)))
    assert len(atlas.regions.names) == 100 and len(np.unique(atlas.volume)) == 101
    assert len(atlas.regions.networks) == 7
    left = mni_grid(3).positions()[atlas.volume == atlas.regions.names.index("7Networks_LH_Vis_1")]
    assert left[:, 0].max() < 0


@pytest.mark.parametrize("level", ["check", "group"])
@pytest.mark.parametrize(
    ("name", "values", "shift", "names", "words"),
    [
        ("space-T1w_dseg", labels(), 0, NAMES, "in another space, T1w"),
        ("dseg", labels(), 60, NAMES, "seems to be in another space"),
        ("dseg", labels(), 900, NAMES, "no region of this atlas lies within the maps"),
        ("dseg", np.float32(labels() / 5), 0, NAMES, "one volume of whole numbers"),
        ("dseg", labels(), 0, NAMES.replace("12\tquiet\n", ""), "the label 12 of dseg.nii has no"),
        ("dseg", labels(), 0, None, "names are not beside it"),
    ],
)
def test_an_unusable_atlas_gets_one_message(
    finished, tmp_path, capsys, level, name, values, shift, names, words
):
    atlas = save(tmp_path / f"{name}.nii", values, GRID.affine + shift * np.eye(4, k=3))
    if names:
        write(tmp_path / f"{name}.tsv", names)
    assert run(finished / "bids", finished / "out", level, "--atlas", atlas) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert words in message
