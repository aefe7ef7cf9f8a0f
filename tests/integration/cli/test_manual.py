"""The commands of the README and of the first page work as shown, and the links resolve."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.files import read_dataset, read_volume
from support.program import ALLOW_ROOT, ROOT, TIMEOUT_SECONDS, find_program

PAGES = [ROOT / "README.md", *sorted((ROOT / "doc").glob("*.md"))]


def run_code_blocks(page, directory):
    """Runs a page's blocks in order. .ci/run runs the one that builds and tests."""
    environment = {
        **os.environ,
        **ALLOW_ROOT,
        "PATH": f"{Path(find_program()).parent}:{os.environ['PATH']}",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    interpreters = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    for language, code in blocks:
        if not code.startswith("scripts/"):
            command = [*interpreters[language], code]
            subprocess.run(
                command, cwd=directory, env=environment, timeout=TIMEOUT_SECONDS, check=True
            )


def test_readme(tmp_path):
    run_code_blocks(ROOT / "README.md", tmp_path)
    center = read_dataset(tmp_path / "scan_rec.h5", "entry/reconstruction/parameters/center")
    assert center == pytest.approx(66.5, abs=0.25)
    assert (tmp_path / "scan_rec.png").exists()
    assert read_volume(tmp_path / "clean.h5").shape[1:] == (128, 128)


def test_first_reconstruction(tmp_path):
    run_code_blocks(ROOT / "doc" / "first-reconstruction.md", tmp_path)
    center = read_dataset(tmp_path / "scan_rec.h5", "entry/reconstruction/parameters/center")
    assert center == pytest.approx(66.5, abs=0.25)
    assert len(read_volume(tmp_path / "scan_sweep.h5")) == 15
    assert len(read_volume(tmp_path / "trial.h5")) == 4
    assert len(list((tmp_path / "slices").glob("*.tif*"))) == 32
    multi_rank, single_rank = (
        read_volume(tmp_path / name) for name in ("shared.h5", "scan_clean.h5")
    )
    assert np.array_equal(multi_rank, single_rank)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(doc/{page.name})" not in readme] == []
