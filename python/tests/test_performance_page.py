"""The benchmark's page names every job in which a peer wins."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RANK = "import page, pathlib, sys; page.Page(pathlib.Path(sys.argv[1])).rank_losses()"


def test_the_list_of_losses_follows_from_the_tables(tmp_path):
    page = ROOT / "docs/performance.md"
    copy = Path(shutil.copy(page, tmp_path))
    subprocess.run(
        [sys.executable, "-c", RANK, copy], cwd=ROOT / "bench/suite", check=True
    )
    assert copy.read_text() == page.read_text()
