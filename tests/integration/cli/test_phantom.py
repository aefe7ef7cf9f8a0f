import os
import signal
import time

import numpy as np
import pytest

from reference.fbp import compute_fbp
from reference.metrics import compute_relative_error
from reference.phantom import make_disc_mask
from support.files import read_dataset, write_attenuation
from support.program import format_flags, run_tomolith, start_tomolith


def make_phantom(path, **settings):
    names = {name.replace("_", "-"): value for name, value in settings.items()}
    run_tomolith(
        "phantom", "-o", path, *format_flags({"size": 96, "rows": 8, "angles": 60, **names})
    )
    return path


def read_attenuation(path):
    data, flats, darks = (
        read_dataset(path, f"exchange/data{suffix}") for suffix in ("", "_white", "_dark")
    )
    return -np.log((data - darks.mean(0)) / (flats.mean(0) - darks.mean(0)))


def measure_row_axes(path):
    """Over a full turn, a row's centre of mass circles the axis."""
    mean = read_attenuation(path).mean(0)
    return mean @ np.arange(mean.shape[1]) / mean.sum(1)


def test_defaults(tmp_path):
    scan = tmp_path / "new" / "scan.h5"
    run_tomolith("phantom", "-o", scan, "--size", 33)
    data = read_dataset(scan, "exchange/data")
    assert (data.shape, data.dtype) == ((33, 33, 33), np.uint16)
    assert read_dataset(scan, "exchange/theta") == pytest.approx(np.arange(33) * 180 / 33)
    assert read_dataset(scan, "phantom/center") == 16
    assert read_attenuation(scan).max(axis=2).min() > 0.5  # every row sees the sample
    assert os.listdir(scan.parent) == ["scan.h5"]


def test_is_a_consistent_object_without_symmetry(tmp_path):
    scan = make_phantom(tmp_path / "scan.h5", size=128, rows=1, angles=200, center=60.25, scale=0.9)
    angles = np.radians(read_dataset(scan, "exchange/theta"))
    actual = compute_fbp(read_attenuation(scan)[:, 0], angles, 60.25) * 0.9 * 64
    assert np.median(actual[make_disc_mask(128, 40)]) == pytest.approx(0.5, rel=0.005)
    assert actual[63 + 12, 63 + 20] == pytest.approx(1.1, abs=0.05)
    assert abs(actual[make_disc_mask(128, 59) & ~make_disc_mask(128, 56)]).mean() < 0.02
    for image in actual[::-1], actual[:, ::-1], actual.T, actual[::-1, ::-1]:
        assert compute_relative_error(image, actual) > 0.25


def test_axis_and_tilt(tmp_path):
    shape = {"size": 80, "rows": 201, "range": 360, "scale": 0.6, "center": 43.4}
    assert measure_row_axes(make_phantom(tmp_path / "a.h5", **shape)) == pytest.approx(
        43.4, abs=0.05
    )
    expected = 43.4 + np.arange(-100, 101) * np.tan(np.radians(2))
    actual = measure_row_axes(make_phantom(tmp_path / "b.h5", tilt=2, **shape))
    assert actual == pytest.approx(expected, abs=0.08)


def test_sample_wider_than_the_detector(tmp_path):
    assert read_attenuation(make_phantom(tmp_path / "scan.h5", scale=2)).min() > 0.3


def test_metadata_is_found(tmp_path):
    scan = make_phantom(tmp_path / "scan.h5", pixel_size=1.625, energy=27.5, distance=312)
    report = run_tomolith("inspect", scan).stdout
    assert "1.625" in report and "27.5" in report and "312" in report


def test_noise_is_seeded_and_of_the_stated_size(tmp_path):
    shape = {"size": 256, "rows": 40, "noise": 0.01}  # several tasks
    first = read_dataset(make_phantom(tmp_path / "a.h5", **shape), "exchange/data")
    other = read_dataset(make_phantom(tmp_path / "b.h5", seed=1, **shape), "exchange/data")
    run_tomolith(
        *["phantom", "-o", tmp_path / "c.h5", "--angles", 60, *format_flags(shape)],
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    )
    assert np.array_equal(first, read_dataset(tmp_path / "c.h5", "exchange/data"))
    assert (first != other).mean() > 0.99
    flats = read_dataset(tmp_path / "a.h5", "exchange/data_white")[:, 12:24, 100:140].astype(float)
    assert np.sqrt(flats.var(0, ddof=1).mean()) / flats.mean() == pytest.approx(0.01, rel=0.05)


def test_faults(tmp_path):
    shape = {"size": 400, "rows": 50, "angles": 10}
    clean = read_attenuation(make_phantom(tmp_path / "clean.h5", **shape))
    stripes = abs(
        read_attenuation(make_phantom(tmp_path / "stripes.h5", stripes=0.2, **shape)) - clean
    )
    striped = stripes.min(axis=(0, 1)) > 0.009
    assert striped.mean() == pytest.approx(0.2, rel=0.25)
    assert stripes[:, :, ~striped].max() == 0 and stripes.max() < 0.052

    faulty = make_phantom(tmp_path / "faulty.h5", dead_pixels=0.02, zingers=0.01, **shape)
    data = read_dataset(faulty, "exchange/data")
    dead = (read_dataset(faulty, "exchange/data_white") == 0).all(0)
    assert dead.mean() == pytest.approx(0.02, rel=0.2) and not data[:, dead].any()
    assert (data == 65535).mean() == pytest.approx(0.01, rel=0.2)
    assert not (data == 65535).all(0).any()


def test_replaces_only_a_phantom_and_only_on_request(tmp_path):
    existing = make_phantom(tmp_path / "earlier.h5")
    assert "--overwrite" in run_tomolith("phantom", "-o", existing, "--size", 8, status=2).stderr
    assert read_dataset(existing, "exchange/data").shape == (60, 8, 96)
    run_tomolith("phantom", "-o", existing, "--size", 8, "--overwrite")
    assert read_dataset(existing, "exchange/data").shape == (8, 8, 8)

    measured = write_attenuation(tmp_path / "measured.h5", np.zeros((2, 2, 2)), [0, 90])
    before = measured.read_bytes()
    assert (
        "not a phantom" in run_tomolith("phantom", "-o", measured, "--overwrite", status=2).stderr
    )
    assert measured.read_bytes() == before


@pytest.mark.parametrize(
    "arguments", [["--size", 0], ["--center", 256], ["--noise", "much"], ["--zingers", 2]]
)
def test_refuses_bad_flags(tmp_path, arguments):
    assert (
        arguments[0]
        in run_tomolith("phantom", "-o", tmp_path / "scan.h5", *arguments, status=2).stderr
    )
    assert not os.listdir(tmp_path)


def test_needs_an_output():
    assert "-o" in run_tomolith("phantom", status=2).stderr


def test_refuses_a_size_beyond_the_free_space(tmp_path):
    shape = format_flags({"size": 32768, "rows": 100000, "angles": 1000000})
    assert "free" in run_tomolith("phantom", "-o", tmp_path / "scan.h5", *shape, status=None).stderr
    assert not os.listdir(tmp_path)


def test_an_interrupted_run_leaves_no_files(tmp_path):
    with start_tomolith("phantom", "-o", tmp_path / "scan.h5", "--size", 700) as process:
        while not os.listdir(tmp_path) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 75
    assert not os.listdir(tmp_path)
