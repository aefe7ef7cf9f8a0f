"""The keys that select part of a scan."""

import json

import h5py
import numpy as np
import pytest
import tifffile

from support.files import read_volume, write_scan
from support.program import format_flags, get_plan_value, reconstruct_volume, run_tomolith
from support.small_scan import write_nxtomo

CENTER, COLUMN_COUNT = 30.5, 64
DEGREES = np.arange(120) * 3.0
FLATS = np.full((2, 4, COLUMN_COUNT), 20000, np.uint16)
DARKS = np.zeros_like(FLATS)


def project_discs(degrees):
    angles = np.radians(degrees)[:, None, None]
    offsets = np.arange(COLUMN_COUNT) - CENTER
    attenuation = np.zeros((len(degrees), 4, COLUMN_COUNT))
    for x, y, radius in [(1, -2, 18), (9, 4, 5), (-8, 3, 4)]:
        distance = offsets - (x * np.cos(angles) - y * np.sin(angles))
        attenuation += 0.04 * np.sqrt((radius**2 - distance**2).clip(0))
    return np.round(20000 * np.exp(-attenuation)).astype(np.uint16)


PROJECTIONS = project_discs(DEGREES)
SELECTION = {"input.projections": (10, 72, 2), "input.exclude": "12,29:32"}
SELECTED = np.setdiff1d(np.arange(10, 72, 2), [12, 30])


@pytest.fixture
def damaged_scan(tmp_path):
    """Projections 3 and 12 are blank, and projection 30 cannot be decoded."""
    frames = PROJECTIONS.copy()
    frames[[3, 12]] = 0
    storage = {"chunks": (1, 4, COLUMN_COUNT), "compression": "gzip"}
    path = write_scan(tmp_path / "scan.h5", frames, DEGREES, FLATS, DARKS, **storage)
    with h5py.File(path, "r+") as file:
        file["exchange/data"].id.write_direct_chunk((30, 0, 0), b"not a deflate stream")
    return path


@pytest.mark.parametrize(("read_mode", "ranks"), [("scatter", None), ("scatter", 2), ("each", 2)])
def test_selection_equals_a_file_of_these_projections(damaged_scan, tmp_path, read_mode, ranks):
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, len(DEGREES))
    np.savetxt(tmp_path / "all.txt", shifts)
    np.savetxt(tmp_path / "selected.txt", shifts[SELECTED])
    subset = write_scan(
        tmp_path / "subset.h5", PROJECTIONS[SELECTED], DEGREES[SELECTED], FLATS, DARKS
    )
    expected = reconstruct_volume(
        subset, tmp_path / "expected.h5", CENTER, {"geometry.shifts": tmp_path / "selected.txt"}
    )
    keys = SELECTION | {"geometry.shifts": tmp_path / "all.txt", "input.read": read_mode}
    actual = reconstruct_volume(damaged_scan, tmp_path / "actual.h5", CENTER, keys, ranks=ranks)
    assert np.array_equal(actual, expected)


def test_other_commands_and_yaml_apply_the_selection(damaged_scan, tmp_path):
    flags = ["-i", damaged_scan, *format_flags(SELECTION)]
    report = json.loads(run_tomolith("inspect", *flags, "--json").stdout)
    assert (report["projections"]["frames"], report["problems"]) == (len(SELECTED), [])
    assert float(run_tomolith("center", *flags).stdout) == pytest.approx(CENTER, abs=0.25)

    job, sweep = tmp_path / "job.yaml", tmp_path / "sweep.h5"
    job.write_text("input:\n  projections: [10, 72, 2]\n  exclude: [12, 29:32]\n")
    run_tomolith("sweep", job, "-i", damaged_scan, "-o", sweep, "--values", CENTER, "--row", 1)
    expected = reconstruct_volume(damaged_scan, tmp_path / "volume.h5", CENTER, SELECTION)
    assert np.array_equal(read_volume(sweep)[0], expected[1])


@pytest.mark.parametrize(
    ("keys", "ranks"),
    [({}, None), ({"input.binning": 2, "geometry.tilt": 1}, 2), ({"input.read": "each"}, 2)],
)
def test_columns_equal_a_cropped_file(tmp_path, keys, ranks):
    stacks = [stack[..., 5:59] for stack in (PROJECTIONS, FLATS, DARKS)]
    cropped = write_scan(tmp_path / "cropped.h5", stacks[0], DEGREES, *stacks[1:])
    expected = reconstruct_volume(cropped, tmp_path / "expected.h5", CENTER - 5, keys)
    scan = write_scan(tmp_path / "scan.h5", PROJECTIONS, DEGREES, FLATS, DARKS, compression="gzip")
    keys = keys | {"input.columns": (5, 59)}
    actual = reconstruct_volume(scan, tmp_path / "actual.h5", CENTER, keys, ranks=ranks)
    assert np.array_equal(actual, expected)


def test_columns_of_a_mirrored_detector_count_as_the_center_does(tmp_path):
    frames = np.concatenate([DARKS, FLATS, PROJECTIONS])
    image_keys, degrees = [2, 2, 1, 1] + [0] * len(DEGREES), np.r_[[0] * 4, DEGREES]
    volumes = []
    for step in 1, -1:
        changes = {"instrument/detector/x_flipped": step < 0}
        scan = write_nxtomo(
            tmp_path / f"scan{step}.nx", frames[..., ::step], image_keys, degrees, changes=changes
        )
        output = scan.with_suffix(".h5")
        volumes.append(reconstruct_volume(scan, output, CENTER, {"input.columns": (2, 56)}))
    assert np.array_equal(volumes[1], volumes[0])


def test_centers_count_the_whole_detector(tmp_path):
    scan = write_scan(tmp_path / "scan.h5", PROJECTIONS, DEGREES, FLATS, DARKS)
    keys, output, sweep = {"input.columns": (5, 59)}, tmp_path / "out.h5", tmp_path / "sweep.h5"
    flags = ["-i", scan, *format_flags(keys)]
    center = float(run_tomolith("center", *flags).stdout)
    assert center == pytest.approx(CENTER, abs=0.25)
    expected = reconstruct_volume(scan, output, "auto", keys)
    assert float(get_plan_value("center", *flags, "-o", tmp_path / "plan.h5")) == center
    run_tomolith("sweep", *flags, "-o", sweep, "--values", f"{center},33", "--row", 1)
    assert np.array_equal(read_volume(sweep)[0], expected[1])
    assert "5 to 58" in run_tomolith("reconstruct", *flags, "-c", 3, status=2, cwd=tmp_path).stderr


def test_damaged_frame_files_can_be_excluded(tmp_path):
    for name, frames in {"tomo": PROJECTIONS, "flat": FLATS, "dark": DARKS}.items():
        for index, frame in enumerate(frames):
            tifffile.imwrite(tmp_path / f"{name}_{index:04}.tif", frame)
    for index in 0, 17, 119:
        (tmp_path / f"tomo_{index:04}.tif").write_bytes(b"II*")
    flags = ["inspect", tmp_path, "--json", "--geometry.angle_range", "0,357", "--input.exclude"]
    report = json.loads(run_tomolith(*flags, "0,17,119").stdout)
    assert (report["projections"]["frames"], report["problems"]) == (117, [])
    assert (report["angles"]["first"], report["angles"]["last"]) == pytest.approx((3, 354))
    assert "tomo_0017.tif" in json.loads(run_tomolith(*flags, "0,119").stdout)["problems"][0]


def test_flats_around_unselected_projections_are_not_averaged(tmp_path):
    """The last flats are twice as bright, and apply only to the second half turn."""
    frames = np.concatenate([FLATS, PROJECTIONS[:60], FLATS, PROJECTIONS[60:], 2 * FLATS])
    is_flat = np.isin(np.arange(len(frames)), [0, 1, 62, 63, 124, 125])
    scan = write_scan(tmp_path / "scan.h5", frames, DEGREES, darks=DARKS)
    with h5py.File(scan, "r+") as file:
        file["keys"] = is_flat.astype(np.int32)
    keys = {"input.image_key": "/keys", "input.projections": (0, 60)}
    subset = write_scan(tmp_path / "subset.h5", PROJECTIONS[:60], DEGREES[:60], FLATS, DARKS)
    np.testing.assert_allclose(
        reconstruct_volume(scan, tmp_path / "actual.h5", CENTER, keys),
        reconstruct_volume(subset, tmp_path / "expected.h5", CENTER),
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"input.projections": (0, 121)}, "which are 0,120"),
        ({"input.projections": (0, 120, 0)}, "STEP"),
        ({"input.projections": (5, 5)}, "empty"),
        ({"input.projections": 5}, "FIRST,END[,STEP]"),
        ({"input.projections": (0, 40)}, "missing_angles"),
        ({"input.columns": (0, 65)}, "which are 0,64"),
        ({"input.columns": (7, 8)}, "at least 2"),
        ({"input.exclude": 120}, "last is 119"),
        ({"input.exclude": "0:120"}, "no projection"),
        ({"input.exclude": "7:7"}, "empty"),
        ({"input.exclude": "3-5"}, "FIRST:END"),
    ],
)
def test_invalid_selections_are_refused(tmp_path, keys, cause):
    scan = write_scan(tmp_path / "scan.h5", PROJECTIONS, DEGREES, FLATS, DARKS)
    result = run_tomolith("reconstruct", "-i", scan, *format_flags(keys), status=2, cwd=tmp_path)
    assert cause in result.stderr
    assert next(iter(keys)) in result.stderr
