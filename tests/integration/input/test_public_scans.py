"""Files from real beamlines, and chunks from the filters' own plugins."""

import shutil

import h5py
import numpy as np
import pytest

from reference.fbp import compute_fbp
from reference.metrics import compute_relative_error
from reference.phantom import make_disc_mask
from support.capabilities import require_module
from support.files import read_dataset, update_file
from support.program import reconstruct_volume, run_tomolith
from support.small_scan import inspect_scan


def test_tooth(scans, tmp_path):
    report = inspect_scan(scans / "tooth.h5")
    assert (report["projections"]["frames"], report["problems"]) == (181, [])
    assert report["angles"]["last"] == pytest.approx(179.006, abs=1e-3)
    volume = reconstruct_volume(
        scans / "tooth.h5", tmp_path / "out.h5", 296, {"input.rows": (0, 1)}
    )
    assert volume[0][make_disc_mask(640, 290)].sum() == pytest.approx(289, rel=0.01)


def test_diad_through_overrides(scans, tmp_path):
    scan = scans / "k11_diad" / "k11-18014.nxs"
    keys = {
        "input.data": "/entry/imaging/data",
        "input.image_key": "/entry/instrument/imaging/image_key",
        "input.angles": "/entry/imaging_sum/gts_theta_value",
    }
    assert keys["input.data"] in inspect_scan(scan)["problems"][0]
    report = inspect_scan(scan, keys)
    assert [report[kind]["frames"] for kind in ("projections", "flats", "darks")] == [
        3001,
        100,
        100,
    ]
    assert [report["angles"]["first"], report["angles"]["last"]] == pytest.approx(
        [90, 270], abs=0.1
    )

    frames, kinds, degrees = (read_dataset(scan, path) for path in keys.values())
    data, flats, darks = (frames[kinds == key, 5:7] for key in range(3))
    assert [data.mean(), flats.mean()] == pytest.approx([38573.8924, 45477.7456])
    before, after = np.flatnonzero(kinds == 1).reshape(2, 50).mean(1)
    weight = ((np.flatnonzero(kinds == 0) - before) / (after - before))[:, None, None]
    flat = (1 - weight) * flats[:50].mean(0) + weight * flats[50:].mean(0)
    attenuation = -np.log((data - darks.mean(0)) / (flat - darks.mean(0)))
    expected = compute_fbp(attenuation[:, 0], np.radians(degrees[kinds == 0]), 12.5)
    volume = reconstruct_volume(scan, tmp_path / "out.h5", 12.5, {**keys, "input.rows": (5, 7)})
    assert compute_relative_error(volume[0], expected) < 1e-3


def test_diamond_master_with_its_frame_file(scans, tmp_path):
    scan = shutil.copy(scans / "112482.nxs", tmp_path)
    keys = read_dataset(scan, "/entry1/tomo_entry/instrument/detector/image_key")
    frames = np.choose(keys.astype(int), [500, 1000, 10])[:, None, None] + np.ones((2, 8), "u2")
    update_file(tmp_path / "pco1-112482.hdf", {"entry/instrument/detector/data": frames})
    report = inspect_scan(scan)
    assert [report[kind]["frames"] for kind in ("projections", "flats", "darks")] == [3601, 100, 50]
    assert report["angles"]["span"] == pytest.approx(360, abs=0.1)
    assert (report["pixel_size"], report["energy"], report["problems"]) == (None, None, [])


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("112482.nxs", ["pco1-112482.hdf"]),
        ("txm.h5", ["no angles", "all zero"]),
        ("meta_mock.h5", ["6401 angles", "11 projections"]),
    ],
)
def test_unfinished_files_are_refused(scans, tmp_path, name, causes):
    arguments = ["-i", scans / name, "-o", tmp_path / "out.h5", "-c", 5]
    message = run_tomolith("reconstruct", *arguments, status=2).stderr
    assert all(cause in message for cause in causes)


def test_a_single_tiff_page_is_a_sinogram(scans, tmp_path):
    keys = {"input.flats": "none", "input.darks": "none", "geometry.angle_range": (0, 360)}
    scan = scans / "sinogram_360_neutron_image.tif"
    volume = reconstruct_volume(scan, tmp_path / "out.h5", "auto", keys)
    assert volume.shape == (1, 503, 503)
    assert np.isfinite(volume).all()
    center = read_dataset(tmp_path / "out.h5", "/entry/reconstruction/parameters/center")
    assert center == pytest.approx(244.85, abs=0.5)


@pytest.mark.parametrize(
    ("name", "path", "rows"),
    [("bitshuffle.h5", "entry/data/data", (1000, 1002)), ("blosc.h5", "dset", (0, 100))],
)
def test_chunks_decode_as_their_plugins_decode_them(scans, tmp_path, name, path, rows):
    require_module("hdf5plugin")
    frames = read_dataset(scans / name, path)
    shape = (4 * len(frames), *frames.shape[1:])
    layout = h5py.VirtualLayout(shape, frames.dtype)
    for index in range(4):
        layout[index::4] = h5py.VirtualSource(scans / name, path, frames.shape)
    keys = {
        "input.signal": "attenuation",
        "input.rows": rows,
        "input.tolerate": "bad_pixels",
        "geometry.angle_range": (0, 135 if len(frames) == 1 else 180),
        "reconstruction.region": (0, 64, 0, 64),
    }
    volumes = [
        reconstruct_volume(
            update_file(tmp_path / f"{i}.h5", {"exchange/data": data}),
            tmp_path / f"o{i}.h5",
            50,
            keys,
        )
        for i, data in enumerate([layout, np.repeat(frames, 4, axis=0)])
    ]
    assert volumes[0].any()
    assert np.array_equal(volumes[0], volumes[1])
