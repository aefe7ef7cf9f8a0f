"""preprocess.normalize: the beam level of each projection, from a monitor or from air."""

import h5py
import numpy as np
import pytest

from support.files import read_dataset, read_volume, write_scan
from support.program import reconstruct_volume, run_tomolith
from support.small_scan import get_problems, write_nxtomo

ANGLE_COUNT, ROW_COUNT, COLUMN_COUNT, CENTER = 90, 4, 128, 63.5
DEGREES = np.arange(ANGLE_COUNT) * 2.0
OFFSETS = (np.arange(COLUMN_COUNT) - CENTER) / COLUMN_COUNT  # in detector widths
DECAY = np.linspace(1, 0.8, ANGLE_COUNT)
TOP_UP = 1 - 0.01 * (np.arange(ANGLE_COUNT) % 20)
PARAMETERS = "entry/reconstruction/parameters"
DISABLED = {"preprocess.normalize": "none"}
STACK_KEYS = np.repeat([2, 1, 0], [2, 4, ANGLE_COUNT])


def project_disc(radius, attenuation, x=0.0):
    """`radius` and `x` are in detector widths; `attenuation` is that of the diameter."""
    distances = OFFSETS - x * np.cos(np.radians(DEGREES))[:, None]
    return attenuation * np.sqrt(np.maximum(1 - (distances / radius) ** 2, 0))


def project_plate(half_length, thickness, attenuation):
    """A rectangle around the axis; `attenuation` is that of its thickness."""
    theta = np.radians(DEGREES + 0.3)[:, None]
    cosine, sine = np.abs(np.cos(theta)), np.abs(np.sin(theta))
    ramp = (half_length * cosine + thickness / 2 * sine - np.abs(OFFSETS)) / (cosine * sine)
    chord = np.clip(ramp, 0, np.minimum(thickness / cosine, 2 * half_length / sine))
    return attenuation * chord / thickness


INCLUSION = project_disc(0.08, 0.5, 0.12)
NARROW = project_disc(0.33, 0.6, 0.02) + INCLUSION
WIDE = project_disc(0.7, 0.6, 0.02) + INCLUSION


def make_frames(sinogram, levels=1.0, is_noisy=False):
    """Darks, flats and projections, as in STACK_KEYS."""
    intensity = np.reshape(levels, (-1, 1)) * np.exp(-sinogram)
    rows = np.concatenate([np.zeros((2, COLUMN_COUNT)), np.ones((4, COLUMN_COUNT)), intensity])
    counts = np.repeat(rows[:, None] * (20000 + 3000 * np.sin(10 * OFFSETS)), ROW_COUNT, axis=1)
    counts = np.random.default_rng(1).poisson(counts) if is_noisy else np.rint(counts)
    return (counts + 100).astype(np.uint16)


def write_frames(path, frames, monitor=None):
    changes = {} if monitor is None else {"control/data": monitor}
    return write_nxtomo(path, frames, STACK_KEYS, np.r_[np.zeros(6), DEGREES], changes=changes)


def make_monitor(levels):
    return 200 * np.r_[0, 0, np.ones(4), levels]


def read_normalization(output):
    return read_dataset(output, f"{PARAMETERS}/normalize")


@pytest.mark.parametrize(
    ("sinogram", "levels", "monitor_levels", "expected_reference"),
    [
        (NARROW, DECAY, None, "air"),
        (NARROW, 0.5, None, "air"),
        (NARROW, 2.0, None, "air"),
        (NARROW, np.where(DEGREES == 40, 0.05, 1), None, "air"),
        (project_disc(0.35, 0.8, 0.17), DECAY, None, "air"),
        (WIDE, TOP_UP, TOP_UP, "monitor"),
        (NARROW, TOP_UP * DECAY, TOP_UP, "monitor and air"),
    ],
    ids=["decay", "dim", "bright", "dip", "alternating_edges", "monitor", "both"],
)
def test_beam_levels_are_removed(tmp_path, sinogram, levels, monitor_levels, expected_reference):
    monitor = None if monitor_levels is None else make_monitor(monitor_levels)
    scan = write_frames(tmp_path / "scan.nx", make_frames(sinogram, levels), monitor)
    clean_scan = write_frames(tmp_path / "clean.nx", make_frames(sinogram))
    output = tmp_path / "out.h5"
    log = run_tomolith("reconstruct", "-i", scan, "-o", output, "-c", CENTER).stderr
    expected = reconstruct_volume(clean_scan, tmp_path / "expected.h5", CENTER, DISABLED)
    assert np.linalg.norm(read_volume(output) - expected) < 0.002 * np.linalg.norm(expected)
    assert f"Normalised by {expected_reference}:" in log
    assert read_normalization(output) == expected_reference
    np.testing.assert_allclose(read_dataset(output, f"{PARAMETERS}/beam_levels"), levels, 1e-3)


@pytest.mark.parametrize(
    ("sinogram", "monitor"),
    [
        (NARROW, None),
        (NARROW, make_monitor(DECAY)),
        (WIDE, None),
        (project_disc(2, 0.6) + INCLUSION, None),
        (project_disc(0.9, 2.7) - project_disc(0.8, 2.4) + NARROW, None),
        (project_plate(1, 0.1, 0.2) + INCLUSION, None),
        (WIDE, np.arange(1.0, len(STACK_KEYS) + 1)),
        (WIDE, np.random.default_rng(2).normal(200, 2, len(STACK_KEYS))),
    ],
    ids=[
        "clean",
        "wrong_monitor",
        "wide",
        "very_wide",
        "tube",
        "plate",
        "counter",
        "noisy_monitor",
    ],
)
def test_constant_beam_is_not_corrected(tmp_path, sinogram, monitor):
    scan = write_frames(tmp_path / "scan.nx", make_frames(sinogram, is_noisy=True), monitor)
    reconstruct_volume(scan, tmp_path / "out.h5", CENTER)
    assert read_normalization(tmp_path / "out.h5") == "none"


def test_levels_do_not_depend_on_ranks_or_rows(tmp_path):
    frames = make_frames(NARROW, DECAY, is_noisy=True)
    scan = write_scan(
        tmp_path / "scan.h5", frames[6:], DEGREES, frames[2:6], frames[:2], compression="gzip"
    )
    expected = reconstruct_volume(scan, tmp_path / "expected.h5", CENTER)
    assert read_normalization(tmp_path / "expected.h5") == "air"
    for mode in "scatter", "each":
        keys = {"input.read": mode, "input.rows": (0, 2)}
        actual = reconstruct_volume(scan, tmp_path / f"{mode}.h5", CENTER, keys, ranks=2)
        np.testing.assert_array_equal(actual, expected[:2])


@pytest.mark.parametrize(
    ("normalize", "monitor"),
    [
        ("air", None),
        ("monitor", None),
        ("monitor", 200.0),
        ("monitor", np.full(len(STACK_KEYS), 200.0)),
        ("monitor", make_monitor(np.where(DEGREES == 40, np.nan, DECAY))),
    ],
    ids=["air", "absent", "single", "constant", "nan"],
)
def test_unavailable_reference_is_refused(tmp_path, normalize, monitor):
    scan = write_frames(tmp_path / "scan.nx", make_frames(WIDE), monitor)
    job = ["reconstruct", "-i", scan, "-o", tmp_path / "out.h5", "-c", CENTER]
    log = run_tomolith(*job, "--preprocess.normalize", normalize, status=2).stderr
    assert f"preprocess.normalize is {normalize}, but" in log


def test_dim_projection_is_refused_unless_tolerated(tmp_path):
    scan = write_frames(
        tmp_path / "scan.nx", make_frames(NARROW, np.where(DEGREES == 40, 0.015, 1))
    )
    job = ["reconstruct", "-i", scan, "-o", tmp_path / "out.h5", "-c", CENTER]
    log = run_tomolith(*job, status=2).stderr
    assert "too dim to normalise, the first being number 20" in log
    assert "dim_frames" in log
    assert "too dim to normalise" in get_problems(scan)
    assert "Normalised by air" in run_tomolith(*job, "--input.tolerate", "dim_frames").stderr


def test_output_that_predates_the_key_keeps_its_values(tmp_path):
    scan = write_frames(tmp_path / "scan.nx", make_frames(NARROW, DECAY))
    output = tmp_path / "out.h5"
    expected = reconstruct_volume(scan, output, CENTER, {**DISABLED, "geometry.tilt": 0})
    job = ["reconstruct", "-i", scan, "-o", output, "-c", CENTER]
    run_tomolith(*job, "--geometry.tilt", 0, status=2)
    with h5py.File(output, "r+") as file:
        for name, line in ("job", b"  normalize: none\n"), ("stamp", b"  normalize: none\\n"):
            dataset = file[f"entry/reconstruction/{name}"]
            dataset[()] = dataset[()].replace(line, b"")
    run_tomolith(*job, "--geometry.tilt", "auto")
    run_tomolith(*job, "--preprocess.normalize", "air", status=2)
    run_tomolith("reconstruct", output, "-o", tmp_path / "rerun.h5")
    np.testing.assert_array_equal(read_volume(output), expected)
    np.testing.assert_array_equal(read_volume(tmp_path / "rerun.h5"), expected)
