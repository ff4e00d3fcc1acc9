import nibabel as nib
import numpy as np
from studies import write

from vga_fmri.cli.demo import main


def test_the_demo_finds_what_it_planted(tmp_path, capsys):
    assert main([str(tmp_path)]) == 0
    assert "Both regions were recovered" in capsys.readouterr().out
    frontal, occipital = (-34, 30, 24), (26, -78, 4)
    expected = {
        "W": [frontal],
        "N1": [frontal],
        "N2": [frontal, occipital],
        "N3": [frontal],
        "WvsN2": [occipital],
    }
    for contrast, found_at in expected.items():
        for graph in ("vg", "hvg"):
            name = f"contrast-{contrast}_graph-{graph}_desc-clusters_dseg.nii.gz"
            image = nib.load(tmp_path / f"results/group/space-MNI152NLin2009aSym_{name}")
            positions = nib.affines.apply_affine(image.affine, np.argwhere(image.get_fdata()))
            for place in (frontal, occipital, (34, 30, 24), (-26, -78, 4)):
                n_near = (np.linalg.norm(positions - place, axis=1) < 16).sum()
                assert n_near > 130 if place in found_at else n_near == 0, (name, place)


def test_the_demo_overwrites_no_data(tmp_path, capsys):
    write(tmp_path / "bids/dataset_description.json", {"Name": "mine"})
    assert main([str(tmp_path)]) == 1
    assert "other data" in capsys.readouterr().err
