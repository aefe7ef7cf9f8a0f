"""The centre of imperfect scans, and the automatic tilt as a default."""

import numpy as np
import pytest

from reference.phantom import make_sample, project_ellipses
from support.files import read_dataset, write_attenuation
from support.program import format_flags, run_tomolith

COLUMN_COUNT, CENTER = 96, 50.3
DEGREES = np.arange(120) * 1.5


def find_center(scan, *flags):
    return float(run_tomolith("center", "-i", scan, *flags).stdout)


@pytest.mark.parametrize("views", [slice(0, 4), slice(110, 120)])
def test_displaced_views_do_not_move_the_center(tmp_path, views):
    shifts = np.zeros(len(DEGREES))
    shifts[views] = 5
    sinogram = project_ellipses(make_sample(38), np.radians(DEGREES), COLUMN_COUNT, CENTER, shifts)
    scan = write_attenuation(tmp_path / "scan.h5", sinogram[:, None], DEGREES)
    assert find_center(scan) == pytest.approx(CENTER, abs=0.5)


def test_a_refusal_names_the_cause(tmp_path):
    noise = np.random.default_rng(3).normal(0, 0.01, (len(DEGREES), 4, COLUMN_COUNT))
    scan = write_attenuation(tmp_path / "scan.h5", noise, DEGREES)
    assert "absent or faint" in run_tomolith("center", "-i", scan, status=2).stderr


def test_noisy_truncated_real_scan(scans):
    assert find_center(scans / "dendrite.h5") == pytest.approx(629, abs=2)


@pytest.mark.parametrize("tilt", [0, 2])
def test_the_default_tilt_equals_the_stored_one_when_given(tmp_path, tilt):
    scan, automatic, given = (tmp_path / name for name in ("scan.h5", "auto.h5", "given.h5"))
    shape = {"size": 96, "rows": 96, "angles": 120, "center": CENTER, "tilt": tilt}
    run_tomolith("phantom", "-o", scan, *format_flags(shape))
    flags = ("-i", scan, "-c", CENTER, "--input.rows", "10,14")
    run_tomolith("reconstruct", *flags, "-o", automatic)
    found = float(read_dataset(automatic, "/entry/reconstruction/parameters/tilt"))
    assert found == pytest.approx(tilt, rel=0.1)
    run_tomolith("reconstruct", *flags, "-o", given, "--geometry.tilt", found)
    assert np.array_equal(*(read_dataset(path, "/entry/data/data") for path in (automatic, given)))
