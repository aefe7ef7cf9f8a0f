"""What a finished output holds, in each layout, and what it may replace."""

import datetime
import shutil

import h5py
import numpy as np
import pytest
import tifffile
from skimage.io import imread

from support.files import read_dataset, read_volume
from support.program import format_flags, reconstruct_volume, run_tomolith

SIZE, ROW_COUNT, CENTER, PIXEL = 64, 23, 31.5, 2.5
PARAMETERS = "/entry/reconstruction/parameters"
PARTS, TIFF = {"output.layout": "parts"}, {"output.format": "tiff"}

# The groups and fields that NXtomoproc requires (nexusformat/definitions, applications/).
NXTOMOPROC = {
    "entry": ("NXentry", ["title", "definition"]),
    "entry/instrument": ("NXinstrument", []),
    "entry/instrument/source": ("NXsource", ["type", "name", "probe"]),
    "entry/sample": ("NXsample", ["name"]),
    "entry/reconstruction": ("NXprocess", ["program", "version", "date"]),
    "entry/reconstruction/parameters": ("NXparameters", ["raw_file"]),
    "entry/data": ("NXdata", ["data", "x", "y", "z"]),
}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    path = tmp_path_factory.mktemp("output") / "scan.h5"
    run_tomolith("phantom", "-o", path, "--size", SIZE, "--rows", ROW_COUNT, "--pixel-size", PIXEL)
    return path


@pytest.fixture(scope="module")
def baseline(scan):
    output = scan.with_name("plain.h5")
    reconstruct_volume(scan, output, CENTER)
    return output


def make_command(scan, output, keys=None, center=CENTER):
    return ["reconstruct", "-i", scan, "-o", output, "-c", center, *format_flags(keys or {})]


def read_slices(directory):
    return np.stack([tifffile.imread(path) for path in sorted(directory.glob("*.tif"))])


def test_the_file_follows_nxtomoproc(scan, baseline):
    with h5py.File(baseline, "r") as file:
        for name, (nexus_class, fields) in NXTOMOPROC.items():
            assert file[name].attrs["NX_class"] == nexus_class
            assert all(isinstance(file[name][field], h5py.Dataset) for field in fields)
        entry = file[file.attrs["default"]]
        plot = entry[entry.attrs["default"]]
        signal = plot[plot.attrs["signal"]]
        assert signal == file["/entry/data/data"] == file["/exchange/data"]
        assert list(plot.attrs["axes"]) == ["z", "y", "x"]
        assert tuple(len(plot[axis]) for axis in "zyx") == signal.shape == (ROW_COUNT, SIZE, SIZE)
        assert [plot.attrs[f"{axis}_indices"] for axis in "zyx"] == [0, 1, 2]
        assert (signal.attrs["scaling"], signal.attrs["offset"]) == (1, 0)
        assert "scaling" in signal.attrs["transform"]
        assert (signal.attrs["units"], plot["x"].attrs["units"]) == ("1/cm", "um")
        assert list(signal.attrs["element_size_um"]) == [PIXEL] * 3
    assert read_dataset(baseline, "/entry/definition") == "NXtomoproc"
    assert read_dataset(baseline, "/entry/instrument/source/probe") in (
        "x-ray",
        "neutron",
        "electron",
    )
    assert datetime.datetime.fromisoformat(
        read_dataset(baseline, "/entry/reconstruction/date")
    ).tzinfo
    assert read_dataset(baseline, f"{PARAMETERS}/raw_file") == str(scan)


def test_provenance_names_the_request_and_each_rank(scan, baseline, tmp_path):
    output = tmp_path / "new" / "directory" / "out.h5"
    volume = reconstruct_volume(scan, output, CENTER, {"device.batch": 4}, ranks=3)
    assert np.array_equal(volume, read_volume(baseline))
    assert sorted(path.name for path in output.parent.iterdir()) == ["out.h5", "out.png"]
    assert output.with_suffix(".png").read_bytes() == baseline.with_suffix(".png").read_bytes()
    assert read_dataset(output, f"{PARAMETERS}/center") == CENTER
    assert read_dataset(output, f"{PARAMETERS}/resumed_slices") == 0
    with h5py.File(output, "r") as file:
        process = file["/entry/reconstruction"]
        assert str(scan) in process["job"].asstr()[()]
        assert len(process["hosts"]) == len(process["devices"]) == 3
        assert all(process["hosts"]) and all(process["devices"])
        assert process["input_identity"][()]
        assert process["format_version"][()] == 1
        assert max(timing[()] for timing in process["timings"].values()) > 0


def test_coordinates_of_a_binned_region(scan, tmp_path):
    keys = {"input.rows": (4, 10), "input.binning": 2, "reconstruction.region": (10, 30, 40, 48)}
    output = tmp_path / "out.h5"
    assert reconstruct_volume(scan, output, CENTER, keys).shape == (3, 4, 10)
    assert np.allclose(read_dataset(output, "/entry/data/z"), np.arange(4.5, 10, 2) * PIXEL)
    assert np.allclose(
        read_dataset(output, "/entry/data/y"), (np.arange(40.5, 48, 2) - 31.5) * PIXEL
    )
    assert np.allclose(
        read_dataset(output, "/entry/data/x"), (np.arange(10.5, 30, 2) - 31.5) * PIXEL
    )
    assert list(read_dataset(output, f"{PARAMETERS}/region")) == [10, 30, 40, 48]


@pytest.mark.parametrize(("ranks", "batch"), [(None, "auto"), (3, 5)])
def test_parts_are_relocatable(scan, baseline, tmp_path, ranks, batch):
    name = "100% of $it.h5"
    run_tomolith(
        *make_command(scan, tmp_path / "here" / name, {**PARTS, "device.batch": batch}), ranks=ranks
    )
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert np.array_equal(read_volume(moved / name), read_volume(baseline))
    next(moved.glob("*.parts-*/*.h5")).unlink()
    assert np.isnan(read_volume(moved / name)[:]).any()


def test_tiff_slices_store_their_scale_and_job(scan, baseline, tmp_path):
    directory = tmp_path / "slices"
    directory.mkdir()
    run_tomolith(
        *make_command(scan, f"{directory}/", {**TIFF, "input.rows": (3, 20), "device.batch": 4}),
        ranks=2,
    )
    assert np.array_equal(read_slices(directory), read_volume(baseline)[3:20])
    with tifffile.TiffFile(directory / "slice_00003.tif") as file:
        tags = file.pages[0].tags
        pixels, centimetres = tags["XResolution"].value
        assert tags["ResolutionUnit"].value == tifffile.RESUNIT.CENTIMETER
        assert 1e4 * centimetres / pixels == pytest.approx(PIXEL)
        assert file.imagej_metadata["unit"] == "cm"
        assert file.imagej_metadata["spacing"] * 1e4 == pytest.approx(PIXEL)
    run_tomolith("reconstruct", directory, "--output.format", "hdf5", "-o", tmp_path / "again.h5")
    assert np.array_equal(read_volume(tmp_path / "again.h5"), read_volume(baseline)[3:20])


@pytest.mark.parametrize("dtype", ["uint16", "uint8"])
def test_integer_scaling_restores_the_values(scan, baseline, tmp_path, dtype):
    values = read_volume(baseline)
    low, high = -0.25 * float(values.max()), 0.75 * float(values.max())
    keys = {"output.dtype": dtype, "output.range": (low, high)}
    voxels = reconstruct_volume(scan, tmp_path / "out.h5", CENTER, {**keys, **PARTS})
    with h5py.File(tmp_path / "out.h5", "r") as file:
        scaling, offset = (file["/entry/data/data"].attrs[name] for name in ("scaling", "offset"))
    assert voxels.dtype == dtype
    assert np.abs(voxels * scaling + offset - values.clip(low, high)).max() <= 0.52 * scaling

    run_tomolith(*make_command(scan, tmp_path / "slices", {**keys, **TIFF}))
    assert np.array_equal(read_slices(tmp_path / "slices"), voxels)
    with tifffile.TiffFile(tmp_path / "slices" / "slice_00000.tif") as file:
        assert (file.imagej_metadata["c0"], file.imagej_metadata["c1"]) == (offset, scaling)


def test_the_preview_shows_three_sections_in_the_stored_range(baseline):
    volume = read_volume(baseline)
    low, high = read_dataset(baseline, f"{PARAMETERS}/display_range")
    assert volume.min() <= low < 0.1 * volume.max() < high <= volume.max()
    image = imread(baseline.with_suffix(".png"))[..., 1]
    zoom, top, left = 6, 36, 12
    for section in volume[ROW_COUNT // 2], volume[:, SIZE // 2], volume[:, :, SIZE // 2]:
        displayed = image[top::zoom, left::zoom][: len(section), :SIZE]
        assert np.abs(displayed - 255 * ((section - low) / (high - low)).clip(0, 1)).max() < 1.1
        left += SIZE * zoom + 12


def test_only_a_different_job_needs_overwrite(scan, baseline, tmp_path):
    output = shutil.copy(baseline, tmp_path / "out.h5")
    assert "already" in run_tomolith(*make_command(scan, output, {"device.batch": 3})).stderr
    message = run_tomolith(*make_command(scan, output, center=30), status=2, ranks=2).stderr
    assert message.count("geometry.center was 31.5, now 30") == 1
    assert "output.overwrite" in message
    assert output.read_bytes() == baseline.read_bytes()
    run_tomolith(
        *make_command(scan, output, {"output.overwrite": True, "output.preview": False}, center=30)
    )
    assert read_dataset(output, f"{PARAMETERS}/center") == 30
    assert list(tmp_path.iterdir()) == [output]


def test_volumes_with_one_stem_keep_their_own_previews(scan, baseline, tmp_path):
    first = shutil.copy(baseline, tmp_path / "out.h5")
    preview = shutil.copy(baseline.with_suffix(".png"), tmp_path / "out.png")
    second_preview, overwrite = tmp_path / "out.nx.preview.png", {"output.overwrite": True}
    run_tomolith(*make_command(scan, tmp_path / "out.nx", center=30))
    assert preview.read_bytes() == baseline.with_suffix(".png").read_bytes()
    run_tomolith(*make_command(scan, first, overwrite, center=30))
    assert preview.read_bytes() == second_preview.read_bytes()
    run_tomolith(*make_command(scan, tmp_path / "out.nx", {**overwrite, "output.preview": False}))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.h5", "out.nx", "out.png"]


def test_another_programs_file_is_never_replaced(scan, tmp_path):
    output = shutil.copy(scan, tmp_path / "out.h5")
    message = run_tomolith(*make_command(scan, output, {"output.overwrite": True}), status=2).stderr
    assert "tomolith did not write it" in message
    assert output.read_bytes() == scan.read_bytes()
    assert "contains no job" in run_tomolith("reconstruct", output, status=2).stderr


def test_ranks_share_a_file_with_a_long_path(scan, baseline, tmp_path):
    output = tmp_path / ("f" * 200) / ("a:" + "n" * 195 + ".h5")
    assert np.array_equal(reconstruct_volume(scan, output, CENTER, ranks=2), read_volume(baseline))
