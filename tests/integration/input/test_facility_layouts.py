"""The APS's acquisition record, under its old and new names, and the variants of NXtomo."""

import h5py
import numpy as np
import pytest

from reference.metrics import compute_relative_error
from support.files import read_volume, update_file
from support.program import format_flags, get_plan_value, reconstruct_volume, run_tomolith
from support.small_scan import (
    ANGLE_COUNT,
    CENTER,
    COLUMN_COUNT,
    DARKS,
    DATA,
    DEGREES,
    FLATS,
    FRAME_DEGREES,
    FRAMES,
    ROW_COUNT,
    add_units,
    get_problems,
    inspect_scan,
    write_exchange,
    write_nxtomo,
)

RECORD = "process/acquisition/"
INSTRUMENT = "measurement/instrument/"
DETECTOR = "instrument/detector/"


@pytest.fixture
def scan(tmp_path):
    return tmp_path / "scan.h5"


def add_prefix(prefix, datasets):
    return {prefix + name: value for name, value in datasets.items()}


def make_exposure_record(choice, flat_time, mode):
    record = {"different_flat_exposure": choice, "flat_exposure_time": flat_time, "mode": mode}
    return {
        INSTRUMENT + "detector/exposure_time": [0.2],
        **add_prefix(RECORD + "flat_fields/", record),
    }


@pytest.mark.parametrize("prefix", ["", "rotation_"])
def test_aps_rotation_record(scan, prefix):
    record = {prefix + "start": [10.0], prefix + "step": [5.0], "num_angles": [ANGLE_COUNT]}
    write_exchange(scan, {"exchange/theta": None, **add_prefix(RECORD + "rotation/", record)})
    angles = inspect_scan(scan)["angles"]
    assert (angles["first"], angles["last"]) == pytest.approx((10, 185))


@pytest.mark.parametrize("has_placeholders", [True, False])
def test_aps_values_replace_omitted_flats_and_darks(tmp_path, scan, has_placeholders):
    constants = {"data_white": np.full_like(FLATS, 125), "data_dark": np.full_like(DARKS, 3)}
    write_exchange(scan, add_prefix("exchange/", constants))
    expected = reconstruct_volume(scan, tmp_path / "expected.h5", CENTER)
    placeholder = 0 * DARKS[:1] if has_placeholders else None
    record = {
        "flat_fields/mode": "None",
        "flat_fields/value": [125.0],
        "dark_fields/mode": "None",
        "dark_fields/value": [3.0],
    }
    update_file(scan, add_prefix("exchange/", dict.fromkeys(constants, placeholder)))
    update_file(scan, add_prefix(RECORD, record))
    assert (
        compute_relative_error(reconstruct_volume(scan, tmp_path / "out.h5", CENTER), expected)
        < 1e-5
    )


@pytest.mark.parametrize(
    "record",
    [
        {RECORD + "flat_fields/mode": "Both"},
        {
            "defaults/SaveDest": np.repeat(
                [b"/exchange/data_white", b"/exchange/data", b"/exchange/data_white"],
                [2, ANGLE_COUNT, 2],
            )
        },
    ],
)
def test_aps_flats_before_and_after(scan, record):
    assert inspect_scan(write_exchange(scan, record))["flats"]["groups"] == 2


@pytest.mark.parametrize(
    ("choice", "flat_time", "mode", "expected"),
    [("Different", 0.05, "Both", 0.25), ("Same", 0.05, "Both", 1), ("Different", 0.2, "Start", 1)],
)
def test_aps_flat_exposure(scan, choice, flat_time, mode, expected):
    report = inspect_scan(write_exchange(scan, make_exposure_record(choice, [flat_time], mode)))
    assert report["problems"] == []
    assert report["flats"]["relative_exposure"] == pytest.approx(expected)


@pytest.mark.parametrize(("flat_time", "mode"), [(0.2001, "Both"), (0.2, "End"), (0.0, "Start")])
def test_aps_unknown_flat_exposure_needs_the_key(scan, flat_time, mode):
    write_exchange(scan, make_exposure_record("Different", [flat_time], mode))
    assert "input.flat_exposure" in get_problems(scan)
    report = inspect_scan(scan, {"input.flat_exposure": 0.5})
    assert (report["problems"], report["flats"]["relative_exposure"]) == ([], 0.5)


def test_aps_helical_scan_is_refused(scan):
    write_exchange(scan, {RECORD + "scan_type": "Single", RECORD + "pixels_y_per_360_deg": [50.0]})
    assert get_problems(scan) == ""
    assert "helical" in get_problems(update_file(scan, {RECORD + "scan_type": "Helical"}))


@pytest.mark.parametrize(
    ("datasets", "expected"),
    [
        (add_units("sample_motor_stack/detector_distance", [60.0], "mm"), 60),
        (add_units("sample/detector_distance", np.array([b"60"]), "mm"), 60),
        (add_units("detector_motor_stack/setup/z", [60.0], "mm") | {"zone_plate/z": 0}, None),
    ],
)
def test_aps_distance(scan, datasets, expected):
    distance = inspect_scan(write_exchange(scan, add_prefix(INSTRUMENT, datasets)))["distance"]
    assert (distance and distance["value"]) == expected


def test_aps_camera_pitch_is_not_the_pixel_size_at_the_sample(scan):
    datasets = add_units("detector/pixel_size", [3.45], "microns") | {"camera_motor_stack/x": 0}
    write_exchange(
        scan, {**add_prefix(INSTRUMENT, datasets), RECORD + "rotation/rotation_step": [5.0]}
    )
    assert inspect_scan(scan)["pixel_size"] is None


@pytest.mark.parametrize("group", ["tomo", "img_tomo", "exchange/data"])
def test_group_is_not_misread_as_projections(scan, group):
    problems = get_problems(update_file(scan, {f"{group}/frames": DATA}))
    assert "input.data" in problems
    assert f"/{group}/frames" in problems


def test_groups_do_not_hide_root_datasets(scan):
    groups = {f"{name}/notes": 0 for name in ["data", "tomo", "flat", "dark", "theta"]}
    update_file(
        scan, {"img_tomo": DATA, "img_bkg": FLATS, "img_dark": DARKS, "angle": DEGREES, **groups}
    )
    assert get_problems(scan) == ""


@pytest.mark.parametrize(
    ("version", "axes", "expected"),
    [
        (None, ["ry"], (True, False)),
        (None, ["rx"], (False, True)),
        (None, ["rz"], (True, True)),
        ("2.1", ["rz", "ry"], (False, True)),
        ("1.4", ["rx"], (True, True)),
    ],
)
def test_nxtomo_flips(scan, version, axes, expected):
    write_nxtomo(scan, changes={f"{DETECTOR}transformations/{axis}": 180.0 for axis in axes})
    report = inspect_scan(update_file(scan, {"entry@version": version} if version else {}))
    assert (report["flipped_left_right"], report["flipped_up_down"]) == expected


@pytest.mark.parametrize("name", [DETECTOR + "distance", "sample/propagation_distance"])
def test_nxtomo_negative_distance(scan, name):
    assert (
        inspect_scan(write_nxtomo(scan, changes=add_units(name, -0.05, "m")))["distance"]["value"]
        == 50
    )


@pytest.mark.parametrize(
    ("flag", "turns", "field_of_view", "width_factor"),
    [
        ({"half_acquisition": True}, 1, "auto", 2),
        ({"field_of_view": "Half"}, 1, "auto", 2),
        ({"half_acquisition": False, "field_of_view": "Full"}, 1, "auto", 1),
        ({"half_acquisition": True}, 1, "normal", 1),
        ({"half_acquisition": True}, 0.5, "auto", 1),
    ],
)
def test_nxtomo_half_acquisition(scan, flag, turns, field_of_view, width_factor):
    write_nxtomo(scan, degrees=2 * turns * FRAME_DEGREES, changes=add_prefix(DETECTOR, flag))
    job = ["-i", scan, "-o", scan.with_name("out.h5"), "-c", CENTER + 3]
    job += ["--input.tolerate", "inconsistent_views"]  # the frames are of a half turn
    shape = get_plan_value("shape", *job, "--geometry.field_of_view", field_of_view)
    assert shape == str([ROW_COUNT, *[width_factor * COLUMN_COUNT] * 2])


@pytest.mark.parametrize(("value", "expected"), [("Yes", True), ("No", False)])
def test_aps_half_acquisition(scan, value, expected):
    assert (
        inspect_scan(write_exchange(scan, {RECORD + "flip_stitch": value}))["half_acquisition"]
        is expected
    )


def test_nxtomo_without_definition(scan):
    report = inspect_scan(write_nxtomo(scan, entry="entry1/tomo", changes={"definition": None}))
    assert (report["layout"], report["entry"], report["problems"]) == ("NXtomo", "/entry1/tomo", [])
    write_nxtomo(scan, entry="entry2", changes={"definition": None})
    assert "input.entry" in get_problems(scan)
    assert (
        inspect_scan(update_file(scan, {"entry2/definition": "NXstxm"}))["entry"] == "/entry1/tomo"
    )


@pytest.mark.parametrize("has_definition", [True, False])
@pytest.mark.parametrize(
    "linked", ["", "/instrument", "/instrument/detector/distance", "/instrument/detector/x_flipped"]
)
def test_nxtomo_metadata_behind_external_links(tmp_path, scan, linked, has_definition):
    changes = add_prefix(DETECTOR, add_units("distance", 0.05, "m") | {"x_flipped": True})
    changes["definition"] = "NXtomo" if has_definition else None
    for path in scan, tmp_path / "metadata.h5":
        write_nxtomo(path, entry="scans/first", changes=changes)
    name = "/scans/first" + linked
    report = inspect_scan(update_file(scan, {name: h5py.ExternalLink("metadata.h5", name)}))
    assert (report["entry"], report["problems"]) == ("/scans/first", [])
    assert (report["distance"]["value"], report["flipped_left_right"]) == (50, True)


@pytest.mark.parametrize("name", ["transformations", "transformations/ry", "count_time"])
def test_nxtomo_dangling_link_that_affects_the_volume_is_refused(scan, name):
    write_nxtomo(scan, changes={DETECTOR + name: h5py.ExternalLink("absent.h5", "/value")})
    assert "absent.h5" in get_problems(scan)
    assert (get_problems(scan, {"input.flat_exposure": 1}) == "") == (name == "count_time")


def test_nxtomo_linked_metadata_is_part_of_the_identity(tmp_path, scan):
    link = h5py.ExternalLink("metadata.h5", "/flag")
    write_nxtomo(scan, FRAMES, changes={DETECTOR + "y_flipped": link})
    output_path = tmp_path / "out.h5"
    job = ["-i", scan, "-o", output_path, "-c", CENTER, *format_flags({"output.overwrite": True})]
    volumes = []
    for flag in "False", "True":
        update_file(tmp_path / "metadata.h5", {"flag": flag})
        run_tomolith("reconstruct", *job)
        volumes.append(read_volume(output_path))
    assert not np.array_equal(volumes[1], volumes[0])
    assert np.array_equal(volumes[1], volumes[0][::-1])
