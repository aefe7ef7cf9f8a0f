"""Vertical shifts, and shifts that come from the data."""

import signal

import h5py
import numpy as np
import pytest

from reference.metrics import compute_relative_error
from support.files import read_volume, update_file, write_attenuation, write_scan
from support.program import reconstruct_volume, run_tomolith, start_tomolith, wait_until

DEGREES = np.arange(120) * 1.5
ANGLES = np.radians(DEGREES)
ROW_COUNT, COLUMN_COUNT, CENTER = 32, 80, 39.5
JITTER = np.random.default_rng(1).normal(0, 1.5, (2, len(DEGREES)))
NO_SHIFTS = np.zeros_like(JITTER)


def project_blobs(shifts, row_count=ROW_COUNT):
    """Attenuation (angle, row, column) of Gaussian blobs, 2 pixels in sigma."""
    rng = np.random.default_rng(2)
    x, y = rng.uniform(-19, 19, (2, 150, 1, 1))
    z = rng.uniform(-24, 24, (150, 1, 1))
    centers = CENTER + x * np.cos(ANGLES)[:, None] - y * np.sin(ANGLES)[:, None]
    columns = np.arange(COLUMN_COUNT) - shifts[0][:, None] - centers
    rows = np.arange(row_count) - row_count / 2 - shifts[1][:, None] - z
    profiles = np.exp(-((rows / 2) ** 2) / 2), np.exp(-((columns / 2) ** 2) / 2)
    return 0.15 * np.einsum("bar,bac->arc", *profiles, optimize=True)


def write_noisy_scan(path, attenuation):
    counts = np.random.default_rng(3).poisson(3000 * np.exp(-attenuation)).astype(np.uint16)
    flat = np.full_like(counts[:1], 3000)
    return write_scan(path, counts, DEGREES, flat, 0 * flat)


def read_shifts(output):
    with h5py.File(output, "r") as file:
        parameters = file["/entry/reconstruction/parameters"]
        if "horizontal_shifts" not in parameters:
            return NO_SHIFTS
        return np.array([parameters[f"{name}_shifts"] for name in ("horizontal", "vertical")])


def compute_shift_errors(actual, expected):
    """Horizontal and vertical RMS, without what a translation of the sample or axis explains."""
    horizontal, vertical = actual - expected
    basis = np.c_[np.ones_like(ANGLES), np.cos(ANGLES), np.sin(ANGLES)]
    fit = basis @ np.linalg.lstsq(basis, horizontal, rcond=None)[0]
    return np.std(horizontal - fit), np.std(vertical)


@pytest.fixture(scope="module")
def expected_volume(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shifts")
    scan = write_attenuation(directory / "scan.h5", project_blobs(NO_SHIFTS), DEGREES)
    return reconstruct_volume(scan, directory / "out.h5", CENTER)


def test_a_table_of_both_directions(tmp_path, expected_volume):
    scan = write_attenuation(tmp_path / "scan.h5", project_blobs(JITTER), DEGREES)
    keys = {"geometry.shifts": tmp_path / "shifts.txt"}
    np.savetxt(tmp_path / "shifts.txt", JITTER.T)
    volume = reconstruct_volume(scan, tmp_path / "all.h5", CENTER, keys)
    assert compute_relative_error(volume[7:-7], expected_volume[7:-7]) < 0.03

    np.savetxt(tmp_path / "shifts.txt", JITTER[::-1].T, header="shift_y shift_x", comments="")
    part_keys = {**keys, "input.rows": (11, 16), "device.batch": 2}
    part = reconstruct_volume(scan, tmp_path / "part.h5", CENTER, part_keys, ranks=2)
    assert np.array_equal(part, volume[11:16])


def test_automatic_shifts_recover_jitter_and_drift(tmp_path):
    shifts = JITTER + 1.5 * np.cos(3 * ANGLES)
    scan, output = write_noisy_scan(tmp_path / "scan.h5", project_blobs(shifts)), tmp_path / "a.h5"
    keys = {"geometry.shifts": "auto", "input.rows": (14, 18)}
    volume = reconstruct_volume(scan, output, CENTER, keys)
    assert max(compute_shift_errors(read_shifts(output), shifts)) < 0.1

    np.savetxt(tmp_path / "shifts.txt", read_shifts(output).T)
    keys["geometry.shifts"] = tmp_path / "shifts.txt"
    assert np.array_equal(reconstruct_volume(scan, tmp_path / "b.h5", CENTER, keys), volume)


def test_a_resumed_job_uses_the_stored_shifts(tmp_path, long_job):
    attenuation = project_blobs(JITTER, row_count=96)
    scan, output = write_noisy_scan(tmp_path / "scan.h5", attenuation), tmp_path / "a.h5"
    job = ["-i", scan, "-o", output, "-c", CENTER, "--geometry.shifts", "auto", "--device.batch", 1]
    marker = tmp_path / "marker"
    environment = long_job.make_fault_environment("delay", marker)
    with start_tomolith("reconstruct", *job, env=environment) as process:
        wait_until(lambda: marker.exists() or process.poll() is not None)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == 75
    log = run_tomolith("reconstruct", *job, ranks=2).stderr
    assert "Resuming" in log
    assert "pixels RMS" not in log
    expected = reconstruct_volume(scan, tmp_path / "b.h5", CENTER, {"geometry.shifts": "auto"})
    assert np.array_equal(read_volume(output), expected)
    assert np.array_equal(read_shifts(output), read_shifts(tmp_path / "b.h5"))


def test_automatic_shifts_leave_a_static_sample_unchanged(tmp_path):
    scan = write_noisy_scan(tmp_path / "scan.h5", project_blobs(NO_SHIFTS))
    expected = reconstruct_volume(scan, tmp_path / "none.h5", CENTER, {"geometry.shifts": "none"})
    actual = reconstruct_volume(scan, tmp_path / "auto.h5", CENTER, {"geometry.shifts": "auto"})
    assert np.array_equal(actual, expected)


def test_an_undetermined_direction_stays_zero(tmp_path):
    attenuation = np.repeat(project_blobs(JITTER * [[1], [0]])[:, :1], ROW_COUNT, axis=1)
    scan, output = write_noisy_scan(tmp_path / "scan.h5", attenuation), tmp_path / "out.h5"
    job = ["-i", scan, "-o", output, "-c", CENTER, "--geometry.shifts", "auto"]
    assert "do not determine the vertical shifts" in run_tomolith("reconstruct", *job).stderr
    assert not read_shifts(output)[1].any()
    assert compute_shift_errors(read_shifts(output), JITTER)[0] < 0.1


def write_nxtomo(path, shifts, translations, version=2.0):
    """`translations` maps an axis to its values in pixels, which are 2 micrometres wide."""
    projections = (3000 * np.exp(-project_blobs(shifts))).astype(np.float32)
    flat = np.full_like(projections[:1], 3000)
    contents = {
        "entry/definition": "NXtomo",
        "entry@version": version,
        "entry/instrument/detector/data": np.concatenate([0 * flat, flat, projections]),
        "entry/instrument/detector/image_key": [2, 1] + [0] * len(DEGREES),
        "entry/instrument/detector/x_pixel_size": 2.0,
        "entry/sample/rotation_angle": np.r_[0, 0, DEGREES],
    }
    for axis, pixels in translations.items():
        contents[f"entry/sample/{axis}_translation"] = np.r_[5, 5, 0.002 * pixels]
    return update_file(path, contents)


@pytest.mark.parametrize(("version", "axes", "sign"), [(2.0, "xy", 1), (1.4, "yz", -1)])
def test_recorded_translations_are_applied(tmp_path, version, axes, sign):
    translations = {axes[0]: sign * JITTER[0], axes[1]: -sign * JITTER[1]}
    scan = write_nxtomo(tmp_path / "scan.nx", JITTER, translations, version)
    reconstruct_volume(scan, tmp_path / "out.h5", CENTER, {"input.rows": (15, 16)})
    np.testing.assert_allclose(read_shifts(tmp_path / "out.h5"), JITTER, atol=1e-3)


@pytest.mark.parametrize("translation", [JITTER[0], 40 + JITTER[0] / 100, DEGREES])
def test_unconfirmed_translations_are_not_applied(tmp_path, translation):
    scan = write_nxtomo(tmp_path / "scan.nx", NO_SHIFTS, {"x": translation, "y": translation})
    reconstruct_volume(scan, tmp_path / "out.h5", CENTER, {"input.rows": (15, 16)})
    assert not read_shifts(tmp_path / "out.h5").any()


@pytest.mark.parametrize(
    ("shifts", "scale", "cause"),
    [(np.array([0 * DEGREES, DEGREES / 15]), 1, "helical"), (JITTER, 0.5, "geometry.pixel_size")],
)
def test_refused_translations(tmp_path, shifts, scale, cause):
    translations = {"x": scale * shifts[0], "y": scale * shifts[1]}
    scan = write_nxtomo(tmp_path / "scan.nx", shifts, translations)
    job = ["reconstruct", "-i", scan, "-c", CENTER, "--dry-run"]
    assert cause in run_tomolith(*job, status=2).stderr
    run_tomolith(*job, "--geometry.shifts", "none")
