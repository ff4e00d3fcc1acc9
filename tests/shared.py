"""Public data that lie beside the checkout, for the tests that can use them."""

import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
REAL_BOLD = DATA / "studyforrest/sub-02/func/sub-02_task-oneback_run-1_bold.nii.gz"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")
slow = pytest.mark.skipif("VGA_SLOW" not in os.environ, reason="takes long; set VGA_SLOW=1")
