"""Angle units, and the text files of angles, image keys and shifts."""

import numpy as np
import pytest

from support.files import write_scan
from support.program import reconstruct_volume, run_tomolith
from support.small_scan import (
    ANGLE_COUNT,
    CENTER,
    DARKS,
    DATA,
    DEGREES,
    FLATS,
    FRAMES,
    IMAGE_KEYS,
    inspect_scan,
    write_exchange,
    write_nxtomo,
)

RADIANS = np.radians(DEGREES)
GOLDEN_DEGREES = 180 / ((1 + 5**0.5) / 2)
# Not integers, and not a multiple of the row index.
ANGLES = 0.25 + 4.95 * np.arange(ANGLE_COUNT)
SHIFTS = np.random.default_rng(3).uniform(-2, 2, ANGLE_COUNT).round(3)
LOG_HEADER = (
    " TIME STAMP  IMAGE TYPE   IMAGE COUNTER   COUNTS BM3 before image   COUNTS BM3 after image\n\n"
)
DATE = "Mon Jan 01 00:00:00 2024"


def format_rows(row, values=ANGLES, header=""):
    """In `row`, {i} is the index, {v} the value, {c} has a decimal comma, {m} is in mrad."""
    return header + "".join(
        row.format(i=i, v=f"{v:g}", c=f"{v:g}".replace(".", ","), m=np.radians(v) * 1e3, n=i * i)
        for i, v in enumerate(values)
    )


def join_problems(report):
    return " ".join(report["problems"])


def assert_angles(report, expected):
    assert report["problems"] == []
    actual = [report["angles"][name] for name in ("first", "last", "step")]
    assert actual == pytest.approx([expected[0], expected[-1], np.median(np.diff(expected))])


def inspect_angle_text(directory, text):
    (directory / "angles.txt").write_bytes(text.encode())
    scan = write_exchange(directory / "scan.h5", {"exchange/theta": None})
    return inspect_scan(scan, {"input.angles": directory / "angles.txt"})


def inspect_unlabelled(directory, angles, keys=None):
    frames = DATA[np.arange(len(angles)) % ANGLE_COUNT]
    return inspect_scan(write_scan(directory / "scan.h5", frames, angles, FLATS, DARKS), keys)


@pytest.mark.parametrize(
    ("key", "labels", "half_turn"),
    [
        ("degrees", ["°", "Degree(s)", "deg. ", np.bytes_(b"\xb0")], 180),
        ("radians", ["rad", "Radians"], np.pi),
        ("mrad", ["mrad", "milliradians"], np.pi * 1e3),
        ("urad", ["urad", "µrad"], np.pi * 1e6),
        ("mdeg", ["mdeg"], 180e3),
        ("arcmin", ["arc_minute"], 180 * 60),
        ("arcsec", ["arcsec"], 180 * 3600),
        ("turns", ["turns", "rev"], 0.5),
        ("gon", ["gon"], 200),
    ],
)
def test_angle_units(tmp_path, key, labels, half_turn):
    for label in [*labels, "steps"]:
        changes = {"exchange/theta": DEGREES / 180 * half_turn, "exchange/theta@units": label}
        scan = write_exchange(tmp_path / "scan.h5", changes)
        keys = {} if label in labels else {"input.angle_unit": key}
        assert_angles(inspect_scan(scan, keys), DEGREES)


@pytest.mark.parametrize("label", ["steps", "grad", "0.1 deg", "deg/s"])
def test_unknown_unit_is_refused(tmp_path, label):
    scan = write_exchange(tmp_path / "scan.h5", {"exchange/theta@units": label})
    message = run_tomolith("reconstruct", "-i", scan, "-c", CENTER, "--dry-run", status=2).stderr
    assert f"'{label}'" in message
    assert "input.angle_unit" in message


@pytest.mark.parametrize(
    "angles",
    [
        pytest.param(np.radians(np.arange(120) * 111.246), id="golden"),
        pytest.param(np.radians(np.arange(120) * 137.5), id="rounded golden"),
        pytest.param(np.radians(np.arange(150) * (360 - 2 * GOLDEN_DEGREES)), id="near 2.4"),
        pytest.param(np.radians(np.arange(120) * GOLDEN_DEGREES % 360), id="wrapped golden"),
        pytest.param(np.arange(600) * np.pi / 10, id="30 turns"),
        pytest.param(RADIANS * 0.7, id="limited range"),
        pytest.param(RADIANS * 1000, id="mrad"),
        pytest.param(DEGREES * 1000, id="mdeg"),
        pytest.param(DEGREES / 360, id="turns"),
    ],
)
def test_ambiguous_unlabelled_list_is_refused(tmp_path, angles):
    message = join_problems(
        inspect_unlabelled(tmp_path, angles, {"input.tolerate": "missing_angles"})
    )
    assert "ambiguous" in message
    assert "input.angle_unit" in message


@pytest.mark.parametrize(
    "angles",
    [
        pytest.param(np.arange(100) * GOLDEN_DEGREES, id="golden"),
        pytest.param(np.arange(150) * 1.2, id="1.2"),
        pytest.param(np.arange(80, dtype="f4") * 2.4, id="2.4"),
        pytest.param(np.arange(72) * 5.0, id="355 is 113 pi"),
        pytest.param(np.linspace(0, 200, 101), id="overscan"),
        pytest.param(np.linspace(-90, 990, 181), id="three turns"),
    ],
)
def test_unlabelled_degrees_are_accepted(tmp_path, angles):
    # The frames repeat one half turn, whatever the angles are.
    report = inspect_unlabelled(tmp_path, angles, {"input.tolerate": "inconsistent_views"})
    assert report["problems"] == []
    assert report["angles"]["last"] == pytest.approx(angles[-1])


ANGLE_TEXTS = {
    "one line": format_rows("{v}, "),
    "one line with decimal commas": format_rows("{c};"),
    "ragged lines": format_rows("{v} ", ANGLES[:20]) + "\n" + format_rows("{v}\t", ANGLES[20:]),
    "six on a line": "\n".join(format_rows("{v} ", row) for row in ANGLES.reshape(-1, 6)),
    "comments": format_rows("{v} # row {i}\n", header="# angles (corrected), one turn\n"),
    "carriage returns": format_rows("{v}\r"),
    "decimal commas": format_rows("{c}\n"),
    "index": format_rows("{i},{v}\n"),
    "file names": format_rows("proj_{i}.tif {v}\n"),
    "spreadsheet": format_rows(
        "{i};{c};\r\n", header="\ufeffScan 7;;\r\nFrame;Angle (°);\r\n;;\r\n"
    ),
    "quotes": format_rows('"{c}","{n}"\n', header='"Theta","Monitor"\n'),
    "tabs": format_rows("{n}\t{c}\t\t1\n", header="Ring current\tRotationAngle\tNote\tOK\n"),
    "aligned": format_rows("{n:6}  {m}\n", header="Ring current  Stage angle [mrad]\n"),
    "savetxt": format_rows("{m},{n}\n", header="# angle_mrad monitor\n"),
    "row of units": format_rows("{n};{m}\n", header="Time;Position\ns;mrad\n"),
    "unit in a comment": format_rows("{m}\n", header="# unit: mrad\n"),
    "unit after each value": format_rows("{m} mrad\n"),
    "degree signs": format_rows("{v}°\n"),
    "ISIS text": format_rows(
        DATE + "   Projection:  {i}  angle: {v}   Monitor 3 before:  {n}   Monitor 3 after:  9\n",
        header=LOG_HEADER,
    ),
    "ISIS labelled CSV": format_rows(
        DATE + ",Projection,{i},angle:{v},Monitor 3 before: {n},Monitor 3 after:  9\n",
        header="TIME STAMP,IMAGE TYPE,IMAGE COUNTER,"
        "COUNTS BM3 before image,COUNTS BM3 after image\n",
    ),
    "ISIS CSV": format_rows(
        DATE + ",Projection,{i},{v},{n},9\n",
        header="TIME STAMP,IMAGE TYPE,IMAGE COUNTER,"
        "PROJECTION ANGLE DEG,COUNTS BEFORE,COUNTS AFTER\n",
    ),
}


@pytest.mark.parametrize("name", ANGLE_TEXTS)
def test_angle_text(tmp_path, name):
    assert_angles(inspect_angle_text(tmp_path, ANGLE_TEXTS[name]), ANGLES)


@pytest.mark.parametrize(("row", "header"), [("{i},{v}\n", ""), ("{v},{n}\n", "angle,monitor\n")])
def test_integer_columns_are_not_decimal_commas(tmp_path, row, header):
    assert_angles(inspect_angle_text(tmp_path, format_rows(row, DEGREES, header)), DEGREES)


REFUSED_ANGLE_TEXTS = {
    "none is named angle": format_rows("{v} {n}\n"),
    "1 (Frame), 2 (Exposure)": format_rows("{i};{v}\n", header="Frame;Exposure\n"),
    "several are named angle": format_rows("{v},{v}\n", header="theta,phi\n"),
    "decimal comma, or two columns": format_rows("{v},{n}\n", DEGREES),
    "unknown unit 'steps'": format_rows("{v}\n", header="Angle (steps)\n"),
    "18 angles for 36": format_rows("{i} {v}\n", ANGLES[::2]),
    "sort them": "frame angle\n"
    + "".join(f"{i * 7 % ANGLE_COUNT} {v}\n" for i, v in enumerate(ANGLES)),
    "angles.txt:4: ''": format_rows("{i};{v}\n", header="n;angle\n").replace("10.15", ""),
    "angles.txt:3 has 3 columns": format_rows("{i},{v}\n").replace("10.15", "10,15"),
    "angles.txt:2: 'nan'": format_rows("{v}\n").replace("\n5.2\n", "\nnan\n"),
    "angles.txt:2: 'NA'": format_rows("{i};{v}\n", header="n;angle\n").replace("0.25", "NA"),
    "angles.txt:1: 'nan'": "nan\n" + format_rows("{v}\n"),
    "has no values": "# angles\n",
}


@pytest.mark.parametrize("cause", REFUSED_ANGLE_TEXTS)
def test_refused_angle_text(tmp_path, cause):
    assert cause in join_problems(inspect_angle_text(tmp_path, REFUSED_ANGLE_TEXTS[cause]))


def test_unnamed_index_that_may_be_degrees_is_refused(tmp_path):
    (tmp_path / "angles.txt").write_text(format_rows("{i} {n}\n", np.arange(180)))
    report = inspect_unlabelled(tmp_path, np.arange(180), {"input.angles": tmp_path / "angles.txt"})
    assert "none is named angle" in join_problems(report)


@pytest.mark.parametrize(("row", "header"), [("{i},{v}\n", ""), ("{v};{n}\n", "image_key;time\n")])
def test_image_key_table(tmp_path, row, header):
    (tmp_path / "keys.csv").write_text(format_rows(row, IMAGE_KEYS, header))
    scan = write_nxtomo(tmp_path / "scan.h5", keys=np.zeros(len(FRAMES)))
    report = inspect_scan(scan, {"input.image_key": tmp_path / "keys.csv"})
    assert_angles(report, DEGREES)
    assert (report["flats"]["frames"], report["darks"]["frames"]) == (len(FLATS), len(DARKS))


def test_shift_table_equals_plain_list(tmp_path):
    scan, path = write_exchange(tmp_path / "scan.h5"), tmp_path / "shifts.csv"
    volumes: list[np.ndarray] = []
    for row, header in (
        ("{v}\n", ""),
        ("{i};{c};{n}\r\n", "Frame;Shift (px);Angle\r\n"),
        ("{c}\n", ""),
    ):
        path.write_text(format_rows(row, SHIFTS, header))
        output = tmp_path / f"{len(volumes)}.h5"
        volumes.append(reconstruct_volume(scan, output, CENTER, {"geometry.shifts": path}))
    assert all(np.array_equal(volume, volumes[0]) for volume in volumes)
    assert not np.array_equal(
        reconstruct_volume(scan, tmp_path / "unshifted.h5", CENTER), volumes[0]
    )


@pytest.mark.parametrize(
    ("row", "header", "cause"),
    [
        ("{v} {v} {v}\n", "", "none is named shift"),
        ("{v},{v}\n", "dx,offset\n", "both named as horizontal shifts"),
        ("{v},{v}\n", "dy,dz\n", "both named as vertical shifts"),
        ("{v}\n", "shift [um]\n", "convert the offsets to pixels"),
        ("{n}\n", "", "shifts.csv:8: 49 is out of range"),
    ],
)
def test_refused_shift_table(tmp_path, row, header, cause):
    (tmp_path / "shifts.csv").write_text(format_rows(row, SHIFTS, header))
    job = ["-i", write_exchange(tmp_path / "scan.h5"), "--geometry.shifts", tmp_path / "shifts.csv"]
    message = run_tomolith("reconstruct", *job, "-c", CENTER, "--dry-run", status=2).stderr
    assert "geometry.shifts" in message
    assert cause in message
