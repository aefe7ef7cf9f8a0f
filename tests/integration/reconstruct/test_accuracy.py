"""The direct method against the float64 reference. Most widths share one padded length."""

import numpy as np
import pytest

from reference.fbp import WINDOWS, compute_fbp
from reference.metrics import compute_relative_error
from reference.phantom import make_disc_mask, make_sample, project_ellipses
from support.capabilities import require_capability
from support.files import read_dataset, read_volume, write_attenuation, write_scan
from support.program import format_flags, reconstruct_volume, run_tomolith

TOLERANCE = 1e-3
HALF_TURN = np.linspace(0, 180, 75, endpoint=False)


def make_noisy_sinograms(degrees, columns, center, rows=3, radius=0.42):
    """(angle, row, column). Rows differ, and noise adds every frequency to the error."""
    generator = np.random.default_rng(columns)
    samples = [make_sample(radius * columns * (1 - row / 50)) for row in range(rows)]
    exact = [project_ellipses(sample, np.radians(degrees), columns, center) for sample in samples]
    return np.stack(exact, axis=1) + generator.normal(0, 0.02, (len(degrees), rows, columns))


def assert_matches_reference(volume, sinograms, degrees, center, **settings):
    assert len(volume) == sinograms.shape[1]
    for row, actual in enumerate(volume):
        expected = compute_fbp(sinograms[:, row], np.radians(degrees), center, **settings)
        assert compute_relative_error(actual, expected) < TOLERANCE, f"slice {row}"


def check_reconstruction(
    directory, keys, degrees=HALF_TURN, columns=97, center=49.3, radius=0.42, **settings
):
    sinograms = make_noisy_sinograms(degrees, columns, center, radius=radius)
    scan = write_attenuation(directory / "scan.h5", sinograms, degrees)
    volume = reconstruct_volume(scan, directory / "out.h5", center, keys)
    assert_matches_reference(volume, sinograms, degrees, center, **settings)


@pytest.mark.parametrize("columns, center", [(128, 63.5), (99, 49), (97, 40.27), (66, 38.75)])
def test_widths_and_axes(tmp_path, kernel, fft, columns, center):
    keys = {"device.kernel": kernel, "device.fft": fft}
    check_reconstruction(tmp_path, keys, columns=columns, center=center)


@pytest.mark.parametrize("cutoff", [1, 0.6])
@pytest.mark.parametrize("window", WINDOWS)
def test_filters(tmp_path, window, cutoff):
    keys = {"reconstruction.filter": window, "reconstruction.cutoff": cutoff}
    check_reconstruction(tmp_path, keys, window=window, cutoff=cutoff)


@pytest.mark.parametrize("center", [48, 49.3])  # the first puts many pixels on a tie
@pytest.mark.parametrize("interpolation", ["oversampled", "nearest"])
def test_interpolations(tmp_path, kernel, interpolation, center):
    keys = {"device.kernel": kernel, "reconstruction.interpolation": interpolation}
    sinograms = make_noisy_sinograms(HALF_TURN, 98, center, rows=2)
    scan = write_attenuation(tmp_path / "scan.h5", sinograms, HALF_TURN)
    for row, actual in enumerate(reconstruct_volume(scan, tmp_path / "out.h5", center, keys)):
        low, high = (
            compute_fbp(sinograms[:, row], np.radians(HALF_TURN), c, interpolation=interpolation)
            for c in (center - 1e-5, center + 1e-5)
        )
        is_unambiguous = low == high  # the other positions may round either way in float32
        assert is_unambiguous.mean() > 0.99
        assert compute_relative_error(actual[is_unambiguous], low[is_unambiguous]) < TOLERANCE


ANGLE_LISTS = {
    "reversed": 37 - HALF_TURN,
    "uneven": np.random.default_rng(1).permutation(180 * np.linspace(0, 1, 81)[:-1] ** 1.5),
    "repeated end": np.linspace(-90, 90, 61),
    "two turns": np.arange(0, 720, 4.0),
    "over 4000": np.linspace(0, 180, 4099, endpoint=False),
}


@pytest.mark.parametrize("name", ANGLE_LISTS)
def test_angle_lists(tmp_path, kernel, name):
    check_reconstruction(
        tmp_path, {"device.kernel": kernel}, ANGLE_LISTS[name], columns=67, center=34.6
    )


def test_sample_wider_than_the_detector(tmp_path, kernel):
    check_reconstruction(tmp_path, {"device.kernel": kernel}, center=20.4, radius=0.9)


def test_single_precision_meets_a_tighter_tolerance(tmp_path):
    sinograms = make_noisy_sinograms(HALF_TURN, 97, 49.3, rows=1)
    scan = write_attenuation(tmp_path / "scan.h5", sinograms, HALF_TURN)
    volume = reconstruct_volume(
        scan, tmp_path / "out.h5", 49.3, {"reconstruction.precision": "single"}
    )
    expected = compute_fbp(sinograms[:, 0], np.radians(HALF_TURN), 49.3)
    assert compute_relative_error(volume[0], expected) < 5e-5


def test_single_precision_is_closer_than_mixed(tmp_path):
    require_capability("tensor")  # the other kernels compute both precisions in float32
    sinograms = make_noisy_sinograms(HALF_TURN, 97, 49.3, rows=1)
    scan = write_attenuation(tmp_path / "scan.h5", sinograms, HALF_TURN)
    expected = compute_fbp(sinograms[:, 0], np.radians(HALF_TURN), 49.3)
    errors = {}
    for precision, expected_kernel in ("mixed", "tensor"), ("single", "local"):
        output = tmp_path / f"{precision}.h5"
        volume = reconstruct_volume(scan, output, 49.3, {"reconstruction.precision": precision})
        assert read_dataset(output, "/entry/reconstruction/parameters/kernel") == expected_kernel
        errors[precision] = compute_relative_error(volume[0], expected)
    assert errors["single"] < errors["mixed"] < TOLERANCE


def check_wide_detector(directory, keys):
    """One column past 2048 doubles the padded length, which the FFTs then treat differently."""
    degrees, center = np.arange(7.0, 180, 15), 1030.75
    sinograms = make_noisy_sinograms(degrees, 2049, center, rows=1)
    scan = write_attenuation(directory / "scan.h5", sinograms, degrees)
    volume = reconstruct_volume(scan, directory / "out.h5", center, keys)
    for x0, x1, y0, y1 in (0, 2049, 0, 40), (0, 2049, 1000, 1040), (2009, 2049, 0, 2049):
        cropped = volume[:, y0:y1, x0:x1]
        assert_matches_reference(cropped, sinograms, degrees, center, region=(x0, x1, y0, y1))


def test_wide_detector_on_each_kernel(tmp_path, kernel):
    check_wide_detector(tmp_path, {"device.kernel": kernel})


def test_wide_detector_on_clfft(tmp_path):
    check_wide_detector(tmp_path, {"device.fft": "clfft"})


def test_extreme_magnitudes_in_adjacent_rows(tmp_path, kernel):
    sinograms = make_noisy_sinograms(HALF_TURN, 97, 49.3, rows=5)
    sinograms *= np.reshape([1e-12, 1, 1e8, 1e-5, 1], (5, 1))
    sinograms[31, 4, 60] = 1e6  # a hot pixel
    scan = write_scan(tmp_path / "scan.h5", sinograms.astype(np.float32), HALF_TURN)
    keys = {"device.kernel": kernel, "input.signal": "attenuation"}
    assert_matches_reference(
        reconstruct_volume(scan, tmp_path / "out.h5", 49.3, keys), sinograms, HALF_TURN, 49.3
    )


def test_phantom_with_its_flats_and_darks(tmp_path):
    scan = tmp_path / "scan.h5"
    shape = {"size": 101, "rows": 4, "angles": 90, "center": 52.5, "noise": 0.01, "pixel-size": 2}
    run_tomolith("phantom", "-o", scan, *format_flags(shape))
    data, flats, darks = (
        read_dataset(scan, f"exchange/data{suffix}") for suffix in ("", "_white", "_dark")
    )
    sinograms = -np.log((data - darks.mean(0)) / (flats.mean(0) - darks.mean(0)))
    per_pixel = reconstruct_volume(scan, tmp_path / "out.h5", 52.5) * 2e-4
    assert_matches_reference(per_pixel, sinograms, read_dataset(scan, "exchange/theta"), 52.5)


def test_tooth(tmp_path, scans):
    tooth, output = scans / "tooth.h5", tmp_path / "tooth.h5"
    run_tomolith("reconstruct", "-i", tooth, "-o", output, "-c", 296, ranks=2)
    volume = read_volume(output)
    assert volume[0][make_disc_mask(640, 290)].sum() == pytest.approx(289, rel=0.01)

    data, flats, darks = (
        read_dataset(tooth, f"exchange/data{suffix}") for suffix in ("", "_white", "_dark")
    )
    dark, flat = darks.mean(0, dtype=float), flats.mean(0, dtype=float)
    sinograms, degrees = (
        -np.log((data - dark) / (flat - dark)),
        read_dataset(tooth, "exchange/theta"),
    )
    assert_matches_reference(volume[:, 280:360], sinograms, degrees, 296, region=(0, 640, 280, 360))
