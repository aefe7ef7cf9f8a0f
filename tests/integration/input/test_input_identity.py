"""No file of another scan is read, and every file that is read is part of the input's identity."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest

from support.files import read_dataset, read_volume, update_file, write_scan
from support.long_job import write_phantom
from support.program import (
    format_flags,
    reconstruct_volume,
    run_tomolith,
    start_tomolith,
    wait_until,
)
from support.small_scan import (
    ANGLE_RANGE,
    CENTER,
    DARKS,
    DATA,
    DEGREES,
    FLATS,
    get_problems,
    inspect_scan,
    write_exchange,
    write_nxtomo,
    write_tiff_directory,
)

MANIFEST = "/entry/reconstruction/stamp"
PIXEL_SIZE = "measurement/instrument/detector/actual_pixel_size_x"
PREFIX_VARIABLES = {
    "link": "HDF5_EXT_PREFIX",
    "virtual": "HDF5_VDS_PREFIX",
    "storage": "HDF5_EXTFILE_PREFIX",
}


def write_referring_scan(path: Path, kind: str, target_directory: Path) -> Path:
    """The projections of `path` refer to the relative name "frames", in `target_directory`."""
    for directory in path.parent, target_directory:
        directory.mkdir(exist_ok=True)
    write_exchange(path, {"exchange/data": None})
    if kind == "storage":
        DATA.tofile(target_directory / "frames")
        with h5py.File(path, "a") as file:
            segments = [("frames", 0, 1000), ("frames", 1000, h5py.h5f.UNLIMITED)]
            file.create_dataset("exchange/data", DATA.shape, DATA.dtype, external=segments)
        return path
    update_file(target_directory / "frames", {"data": DATA})
    layout = h5py.VirtualLayout(DATA.shape, DATA.dtype)
    layout[:] = h5py.VirtualSource("frames", "data", DATA.shape)
    reference = h5py.ExternalLink("frames", "/data") if kind == "link" else layout
    return update_file(path, {"exchange/data": reference})


@pytest.mark.parametrize("kind", PREFIX_VARIABLES)
def test_references_ignore_the_working_directory(tmp_path, kind):
    scan = write_referring_scan(tmp_path / "beamline" / "scan.h5", kind, tmp_path)
    problems = get_problems(scan, cwd=tmp_path)
    assert "beamline/frames" in problems
    assert PREFIX_VARIABLES[kind] in problems
    (tmp_path / "frames").rename(scan.parent / "frames")
    assert get_problems(scan, cwd=tmp_path) == ""


@pytest.mark.parametrize(
    ("kind", "prefix"),
    [
        ("link", "absent:raw"),
        ("virtual", "absent:raw"),
        ("virtual", "${ORIGIN}/../raw"),
        ("storage", "raw"),
        ("storage", "${ORIGIN}/../raw"),
    ],
)
def test_prefix_variables(tmp_path, kind, prefix):
    scan = write_referring_scan(tmp_path / "beamline" / "scan.h5", kind, tmp_path / "raw")
    assert get_problems(scan, cwd=tmp_path, env={PREFIX_VARIABLES[kind]: prefix}) == ""


@pytest.mark.parametrize("kind", ["link", "virtual"])
def test_references_resolve_beside_the_target_of_a_symbolic_link(tmp_path, kind):
    scan = write_referring_scan(tmp_path / "raw" / "scan.h5", kind, tmp_path / "raw")
    (tmp_path / "alias.h5").symlink_to(scan)
    assert get_problems(tmp_path / "alias.h5") == ""


def test_missing_source_of_virtual_angles(tmp_path):
    (tmp_path / "beamline").mkdir()
    update_file(tmp_path / "motor.h5", {"angles": DEGREES})
    layout = h5py.VirtualLayout(DEGREES.shape, DEGREES.dtype)
    layout[:] = h5py.VirtualSource("motor.h5", "angles", DEGREES.shape)
    scan = write_exchange(tmp_path / "beamline" / "scan.h5", {"exchange/theta": layout})
    assert "beamline/motor.h5" in get_problems(scan, cwd=tmp_path)
    assert get_problems(scan, env={"HDF5_VDS_PREFIX": "${ORIGIN}/.."}) == ""


def test_truncated_external_storage(tmp_path):
    scan = write_referring_scan(tmp_path / "scan.h5", "storage", tmp_path)
    os.truncate(tmp_path / "frames", DATA.nbytes - 2)
    assert "frames is truncated" in get_problems(scan)


def get_state(scan: Path, output: Path, *extra_flags: object) -> str:
    table = run_tomolith(
        "status", "-i", scan, "-o", output, "-c", CENTER, *extra_flags, status=None
    ).stdout
    return table.splitlines()[1].split("\t")[0]


def invert_last_byte(path: Path) -> None:
    """Preserves the size and the modification time."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_every_input_file_is_part_of_the_identity(tmp_path):
    frames = write_referring_scan(tmp_path / "frames.h5", "storage", tmp_path)
    links = update_file(
        tmp_path / "links.h5", {"data": h5py.ExternalLink("frames.h5", "/exchange/data")}
    )
    metadata = update_file(tmp_path / "metadata.h5", {"size": 1.5, "size@units": "um"})
    references = {
        "exchange/data": h5py.ExternalLink("links.h5", "/data"),
        PIXEL_SIZE: h5py.ExternalLink("metadata.h5", "/size"),
    }
    scan, output = write_exchange(tmp_path / "scan.h5", references), tmp_path / "volume.h5"
    reconstruct_volume(scan, output, CENTER)
    paths = [scan, links, frames, tmp_path / "frames", metadata]
    for path in paths:
        path.chmod(0o600)
        os.link(path, f"{path}.link")
    assert get_state(scan, output) == "complete"
    for path in paths:
        status = path.stat()
        os.utime(path, (0, 0))
        assert get_state(scan, output) == "refused", path
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert get_state(scan, output) == "complete"
    invert_last_byte(tmp_path / "frames")
    assert get_state(scan, output) == "refused"


def test_files_of_other_entries_are_not_part_of_the_identity(tmp_path):
    master, output = tmp_path / "master.h5", tmp_path / "volume.h5"
    for name in "first", "second":
        write_nxtomo(tmp_path / f"{name}.h5")
        update_file(master, {name: h5py.ExternalLink(f"{name}.h5", "/entry")})
    reconstruct_volume(master, output, CENTER, {"input.entry": "first"})
    os.utime(tmp_path / "second.h5", (0, 0))
    assert get_state(master, output, "--input.entry", "first") == "complete"


def test_stored_identity_without_fingerprint(tmp_path):
    """The earlier format: FNV-1a of the size and the times, for each file but linked metadata."""

    def hash_integers(*values: int) -> int:
        result = 0xCBF29CE484222325
        for byte in np.array(values, "u8").tobytes():
            result = (result ^ byte) * 0x100000001B3 % 2**64
        return result

    update_file(tmp_path / "metadata.h5", {"size": 1.5, "size@units": "um"})
    scan = write_exchange(
        tmp_path / "scan.h5", {PIXEL_SIZE: h5py.ExternalLink("metadata.h5", "/size")}
    )
    os.utime(scan, (0, 0))
    output, status = tmp_path / "volume.h5", scan.stat()
    reconstruct_volume(scan, output, CENTER)
    digest = hash_integers(hash_integers(status.st_size, 0, 0, *divmod(status.st_ctime_ns, 10**9)))
    identity = f"1 file, {status.st_size} bytes, modified 1970-01-01T00:00:00Z, stamp {digest:016x}"
    manifest = re.sub(r"1 file, [^\"]*", identity, read_dataset(output, MANIFEST))
    assert "fingerprint" not in manifest
    update_file(output, {MANIFEST: manifest})
    assert get_state(scan, output) == "complete"
    os.utime(scan, (1, 1))
    assert get_state(scan, output) == "refused"


@pytest.mark.parametrize("modify_content", [False, True])
def test_change_during_the_job(long_job, tmp_path, modify_content):
    scan, output, marker = tmp_path / "scan.h5", tmp_path / "volume.h5", tmp_path / "marker"
    write_phantom(scan, rows=12)
    arguments = ["-i", scan, *long_job.get_arguments(output)[2:]]
    with start_tomolith(
        "reconstruct", *arguments, env=long_job.make_fault_environment("delay", marker)
    ) as process:
        wait_until(marker.exists)
        status = scan.stat()
        scan.chmod(0o600)
        os.link(scan, tmp_path / "link.h5")
        if modify_content:
            with h5py.File(scan, "a") as file:
                file["exchange/data"][:] += 1
            os.utime(scan, ns=(status.st_atime_ns, status.st_mtime_ns))
            assert scan.stat().st_size == status.st_size
        stderr = process.communicate(timeout=300)[1]
    assert process.returncode == (2 if modify_content else 0), stderr
    assert ("changed during the job" in stderr) == modify_content


def write_job(path: Path, keys: dict[str, object]) -> Path:
    path.write_text("".join(f'{key}: "{value}"\n' for key, value in keys.items()))
    return path


def submit_job(
    directory: Path, *arguments: object, **options: Any
) -> subprocess.CompletedProcess[str]:
    (directory / "spool").mkdir(exist_ok=True)
    return run_tomolith("submit", directory / "spool", *arguments, cwd=directory, **options)


def test_rerun_on_another_directory(tmp_path):
    for name in "a", "b":
        write_tiff_directory(tmp_path / name)
    keys = {**ANGLE_RANGE, "input.data": tmp_path / "a" / "*tomo*.tif"}
    expected = reconstruct_volume(tmp_path / "a", tmp_path / "a.h5", CENTER, keys)
    shutil.rmtree(tmp_path / "a")
    run_tomolith("reconstruct", "a.h5", "-i", "b", "-o", "b.h5", cwd=tmp_path)
    assert np.array_equal(read_volume(tmp_path / "b.h5"), expected)


def test_datasets_of_the_previous_scan_are_rebased(tmp_path):
    write_exchange(tmp_path / "b.h5", {"tmp": DARKS})
    keys = {"input.data": "a.h5::/exchange/data", "input.darks": "/tmp", "input.flats": "none"}
    job = write_job(tmp_path / "job.yaml", {"input.file": "a.h5", **keys})
    submitted = Path(submit_job(tmp_path, job, "-i", "b.h5").stdout.strip()).read_text()
    assert "b.h5::/exchange/data" in submitted
    assert "a.h5" not in submitted


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("input.data", "a.h5.frames/*.tif"),
        ("input.flats", "flats.h5::/flats"),
        ("input.darks", "other.txt"),
        ("input.angles", "other.txt"),
        ("input.image_key", "other.txt"),
        ("geometry.shifts", "other.txt"),
    ],
)
def test_inherited_files_outside_the_scan_are_refused(tmp_path, key, value):
    for name in "a.h5", "b.h5", "other.txt":
        (tmp_path / name).touch()
    job = write_job(tmp_path / "job.yaml", {"input.file": "a.h5", key: value})
    assert f"--{key}" in submit_job(tmp_path, job, "-i", "b.h5", status=2).stderr
    submit_job(tmp_path, job, "-i", "a.h5")
    submit_job(tmp_path, job, "-i", "b.h5", f"--{key}", value)
    submit_job(tmp_path, write_job(job, {key: value}), "-i", "b.h5")


def test_listed_scans_are_rebased(tmp_path):
    """This is the command that tomolith-slurm runs."""
    for name in "a", "b":
        write_tiff_directory(tmp_path / name)
    (tmp_path / "list").write_text("a\nb\n")
    command = ["status", "--list", "list", "--write-jobs", "jobs", *format_flags(ANGLE_RANGE)]
    keys: dict[str, object] = {"input.data": "a/*tomo*.tif"}
    job = write_job(tmp_path / "job.yaml", keys)
    assert "input.data" in run_tomolith(*command, job, cwd=tmp_path, status=2).stderr
    write_job(job, {"input.file": "a", **keys})
    rows = [
        line.split("\t")
        for line in run_tomolith(*command, job, cwd=tmp_path).stdout.splitlines()[1:]
    ]
    assert [row[3] for row in rows] == ["a", "b"]
    for row in rows:
        assert f"/{row[3]}/*tomo*.tif" in (tmp_path / "jobs" / row[-1]).read_text()


@pytest.mark.parametrize("sinogram_order", [False, True])
def test_tiled_virtual_dataset_matches_hdf5(tmp_path, sinogram_order):
    """Strided, cropped, converted, nested and per-frame mappings, with a gap between modules."""

    def reorder(axes):
        return (axes[1], axes[0], axes[2]) if sinogram_order else axes

    data = DATA.transpose(reorder((0, 1, 2)))
    layout = h5py.VirtualLayout(data.shape, data.dtype)
    modules = [
        (np.s_[:, :2, :20], "u2", {"compression": "gzip", "chunks": reorder((7, 2, 9))}),
        (np.s_[::2, 2:, :20], ">f4", {}),
        (np.s_[1::2, 2:, :20], "u1", {"chunks": reorder((1, 2, 9))}),
        (np.s_[:, ::2, 21::2], "u2", {}),
        (np.s_[:, 1::2, 21::2], "i4", {"compression": "gzip"}),
        *((np.s_[index : index + 1, :, 22::2], "u2", {}) for index in range(len(DATA))),
    ]
    with h5py.File(tmp_path / "modules.h5", "w") as file:
        for index, (region, dtype, storage) in enumerate(modules):
            padded = np.pad(data[reorder(region)], 1, constant_values=1).astype(dtype)
            source = h5py.VirtualSource(file.create_dataset(str(index), data=padded, **storage))
            layout[reorder(region)] = source[1:-1, 1:-1, 1:-1]
        inner = file.create_virtual_dataset("inner", layout, fillvalue=77)
        outer = h5py.VirtualLayout(data.shape, "f4")
        outer[:] = h5py.VirtualSource(inner)
    axes = {"exchange/data@axes": ":".join(reorder(("theta", "y", "x")))}
    scan = write_exchange(tmp_path / "scan.h5", {"exchange/data": outer, **axes})
    assert "through HDF5" not in inspect_scan(scan)["projections"]["storage"]

    assembled = DATA.astype("f4")
    assembled[:, :, 20] = 77
    plain = write_scan(tmp_path / "plain.h5", assembled, DEGREES, FLATS, DARKS)
    for index, keys in enumerate([{}, {"input.rows": (4, 5)}]):
        expected = reconstruct_volume(plain, tmp_path / f"expected{index}.h5", CENTER, keys)
        assert np.array_equal(
            reconstruct_volume(scan, tmp_path / f"{index}.h5", CENTER, keys), expected
        )
