"""The Fourier method against the direct method."""

import numpy as np
import pytest

from reference.metrics import compute_relative_error
from reference.phantom import Ellipse, make_sample
from support.files import write_ellipse_scan
from support.program import reconstruct_volume

FOURIER = {"reconstruction.method": "fourier"}
HALF_TURN = np.arange(180.0)


def make_uneven_angles():
    return np.random.default_rng(5).permutation(np.arange(301) * 137.50776 - 5000)


@pytest.mark.parametrize(
    ("columns", "radius", "center", "degrees", "keys"),
    [
        (128, 50, 63.5, HALF_TURN, {}),
        (127, 90, 66.3, HALF_TURN, {}),
        (113, 40, 51.8, -np.linspace(20, 380, 301), {"reconstruction.filter": "hann"}),
        (110, 45, 55.0, make_uneven_angles(), {"reconstruction.cutoff": 0.7}),
        (128, 50, 61.2, HALF_TURN, {"device.fft": "clfft"}),
    ],
    ids=["disc", "wider than the detector", "reversed full turn", "uneven angles", "clfft"],
)
def test_fourier_matches_direct(tmp_path, columns, radius, center, degrees, keys):
    discs = [Ellipse(0.01, 3, -2, radius, radius), Ellipse(0.01, 15, 10, 8, 8)]
    scan, _ = write_ellipse_scan(tmp_path, discs, degrees, columns, center)
    direct = reconstruct_volume(scan, tmp_path / "direct.h5", center, keys)
    fourier = reconstruct_volume(scan, tmp_path / "fourier.h5", center, keys | FOURIER)
    assert compute_relative_error(fourier, direct) < 0.02
    assert fourier.mean() == pytest.approx(direct.mean(), rel=0.002)


def test_fourier_bits_depend_on_neither_batch_nor_ranks_nor_rows(tmp_path):
    scan, _ = write_ellipse_scan(tmp_path, make_sample(50), HALF_TURN[::3], 120, 60.4, rows=21)
    full_volume = reconstruct_volume(scan, tmp_path / "full.h5", 60.4, FOURIER)
    keys = FOURIER | {"device.batch": 3, "input.rows": (5, 20)}
    assert np.array_equal(
        reconstruct_volume(scan, tmp_path / "part.h5", 60.4, keys, ranks=2), full_volume[5:20]
    )
