"""Scans that contradict their own metadata are refused, and imperfect ones are not."""

import numpy as np
import pytest

from reference.phantom import make_sample, project_ellipses
from support.files import write_scan
from support.program import run_tomolith
from support.small_scan import get_problems, inspect_scan

COLUMN_COUNT, ROW_COUNT, CENTER, BEAM_COUNTS = 96, 8, 49.25, 20000
HALF_TURN, FULL_TURN, TWO_TURNS = (np.arange(count) * 1.5 for count in (120, 240, 480))
TOLERATE_VIEWS = {"input.tolerate": "inconsistent_views"}


def project_sample(degrees, radius=40, center=CENTER, shifts=0.0):
    """Attenuation (angle, row, column) with a maximum of 1."""
    sinogram = project_ellipses(
        make_sample(radius), np.radians(degrees), COLUMN_COUNT, center, shifts
    )
    return np.repeat(sinogram[:, None] / sinogram.max(), ROW_COUNT, axis=1)


def make_counts(attenuation, beam_counts=BEAM_COUNTS, limit=65535):
    beam = beam_counts * (1 + 0.1 * np.sin(np.arange(COLUMN_COUNT) / 13))
    counts = np.random.default_rng(1).poisson(beam * np.exp(-attenuation))
    return np.minimum(counts, limit).astype("u2")


@pytest.fixture
def write_counts(tmp_path):
    def write_frames(projections, degrees=HALF_TURN, **exposure):
        flats = make_counts(np.zeros((3, ROW_COUNT, COLUMN_COUNT)), **exposure)
        return write_scan(tmp_path / "scan.h5", projections, degrees, flats, 0 * flats)

    return write_frames


@pytest.mark.parametrize("limit", [4095, 16383, 21000])
def test_saturated_flats(write_counts, limit):
    scan = write_counts(make_counts(project_sample(HALF_TURN), limit=limit), limit=limit)
    assert f"at {limit} counts" in get_problems(scan)
    assert get_problems(scan, {"input.tolerate": "saturation"}) == ""


def test_saturation_beside_the_sample_is_accepted(write_counts):
    beam_counts = np.where(np.arange(COLUMN_COUNT) < 20, 30000, 10000)
    exposure = {"beam_counts": beam_counts, "limit": 16383}
    projections = make_counts(project_sample(HALF_TURN, radius=20), **exposure)
    assert get_problems(write_counts(projections, **exposure)) == ""


def test_constant_placeholder_flats_are_accepted(write_counts):
    scan = write_counts(make_counts(project_sample(HALF_TURN)), beam_counts=100000)
    assert get_problems(scan) == ""


@pytest.mark.parametrize("signal", ["transmission", "attenuation"])
def test_normalised_projections(write_counts, signal):
    attenuation = project_sample(HALF_TURN).astype("f4")
    scan = write_counts(attenuation if signal == "attenuation" else np.exp(-attenuation))
    assert "input.signal" in get_problems(scan)
    assert get_problems(scan, {"input.signal": signal}) == ""


@pytest.mark.parametrize(
    ("degrees", "declared_span", "sample"),
    [
        (HALF_TURN, 357, {}),
        (FULL_TURN, 179.25, {}),
        (FULL_TURN, 179.25, {"radius": 70}),
        (FULL_TURN, 179.25, {"radius": 70, "center": 80}),
        (FULL_TURN[:180], 358.5, {}),
        (HALF_TURN[:90], 178.5, {}),
    ],
    ids=[
        "half as full",
        "full as half",
        "truncated",
        "offset axis",
        "aborted full",
        "aborted half",
    ],
)
def test_wrong_angle_range(write_counts, degrees, declared_span, sample):
    projections = make_counts(project_sample(degrees, **sample))
    scan = write_counts(projections, np.linspace(0, declared_span, len(degrees)))
    estimate = get_problems(scan).partition("a rotation of about ")[2][:3]
    assert int(estimate) == pytest.approx(degrees[-1], abs=5)
    assert get_problems(scan, TOLERATE_VIEWS) == ""


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("command", ["reconstruct", "center"])
def test_commands_refuse_a_wrong_angle_range(tmp_path, write_counts, command, ranks):
    scan = write_counts(make_counts(project_sample(HALF_TURN)), 2 * HALF_TURN)
    result = run_tomolith(command, "-i", scan, "-o", tmp_path / "out.h5", status=2, ranks=ranks)
    assert "geometry.angle_range" in result.stderr
    assert not list(tmp_path.glob("out.*"))


def test_turns_of_a_changing_sample(write_counts):
    growth = np.linspace(1, 1.4, len(TWO_TURNS))[:, None, None]
    scan = write_counts(make_counts(growth * project_sample(TWO_TURNS)), TWO_TURNS)
    assert "input.projections" in get_problems(scan)
    assert get_problems(scan, {"input.projections": (0, 120)}) == ""
    assert get_problems(scan, TOLERATE_VIEWS) == ""


@pytest.mark.parametrize("degrees", [HALF_TURN, FULL_TURN, TWO_TURNS], ids=len)
def test_imperfect_scans_are_accepted(write_counts, degrees):
    ramp = np.linspace(0, 1, len(degrees))
    attenuation = project_sample(degrees)
    imperfect_counts = {
        "truncated": make_counts(project_sample(degrees, radius=90)),
        "offset axis": make_counts(project_sample(degrees, radius=75, center=84)),
        "drifting": make_counts(project_sample(degrees, shifts=6 * ramp - 3)),
        "symmetric": make_counts(0 * attenuation + attenuation.mean(0)),
        "noisy": make_counts(attenuation, 30),
        "decaying beam": make_counts(attenuation + ramp[:, None, None]),
        "empty": make_counts(0 * attenuation),
    }
    for name, projections in imperfect_counts.items():
        assert get_problems(write_counts(projections, degrees)) == "", name


@pytest.mark.parametrize("rows", [np.s_[:4], np.s_[4:], np.s_[7:]], ids=["start", "half", "end"])
def test_partly_blank_projections(write_counts, rows):
    projections = make_counts(project_sample(HALF_TURN))
    projections[50:53, rows] = 0
    scan = write_counts(projections)
    assert "3 of the 120 projections" in get_problems(scan)
    report = inspect_scan(scan, {"input.tolerate": "blank_frames"})
    assert (report["projections"]["frames"], report["problems"]) == (117, [])


def test_single_blank_rows_and_detector_gaps_are_accepted(tmp_path):
    frames = np.full((10, 64, 16), 1000, "u2")
    frames[3, 24] = frames[:, 36:44] = 0
    scan = write_scan(tmp_path / "scan.h5", frames, np.arange(10) * 18, frames[:1], 0 * frames[:1])
    assert get_problems(scan) == ""
