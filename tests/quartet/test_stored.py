"""What four parties stored with the first release that had them."""

import shutil
from pathlib import Path

import numpy as np

STORED = Path(__file__).parent / "stored_v2"


def test_share_files_of_format_2_still_open(quartet):
    quartet.kill(0, 1, 2, 3)
    for party in STORED.glob("party*"):
        shutil.copytree(party, quartet.folder / party.name / "data", dirs_exist_ok=True)
        (shares,) = party.glob("uploads/*.shares")
        assert shares.read_bytes()[:12] == b"TERCETSH\2\0\0\0"
    quartet.restart(0, 1, 2, 3)
    x = np.array([[1, 2], [-1, 4]], np.float32)
    (y,) = quartet.client("client").session("stored").run(None, {"x": x})
    np.testing.assert_allclose(y, [[2, 6], [0, 12]], atol=1e-3)
