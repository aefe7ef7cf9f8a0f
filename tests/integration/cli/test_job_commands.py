"""Job files, flags and reruns, through reconstruct, center and devices."""

import os
import re
import shlex
import shutil

import h5py
import numpy as np
import pytest

from support.files import read_dataset, read_volume, write_attenuation
from support.program import ROOT, run_tomolith

CENTER = 33.25
CACHE = os.path.expanduser("~/.cache")  # keeps the compiled kernels when HOME changes
EXAMPLES = sorted((ROOT / "conf").glob("*.yaml"))


def project_three_discs(degrees, center, columns=64, rows=8):
    angles = np.radians(degrees)[:, None, None]
    lengths = np.zeros((len(degrees), rows, columns))
    for x, y, radius in [(0, 2, 20), (8, -5, 6), (-9, 6, 4)]:
        offset = np.arange(columns) - center - x * np.cos(angles) + y * np.sin(angles)
        lengths += 2 * np.sqrt(np.maximum(radius**2 - offset**2, 0))
    return 0.02 * lengths


def write_discs(path, center=CENTER, rotation=180):
    degrees = np.linspace(0, rotation, 120, endpoint=False)
    return write_attenuation(path, project_three_discs(degrees, center), degrees)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("job") / "scan.h5")


@pytest.fixture(scope="module")
def previous_output(scan):
    """An output with an automatic centre, and with every key that a rerun must not inherit."""
    output = scan.with_name("earlier.h5")
    keys = "--input.rows 2,5 --reconstruction.filter hann --output.overwrite true --device.batch 2"
    run_tomolith("reconstruct", "-i", scan, "-o", output, *keys.split())
    return output


def read_stored_job(path):
    return read_dataset(path, "/entry/reconstruction/job")


def read_stored_center(path):
    return read_dataset(path, "/entry/reconstruction/parameters/center")


def test_a_job_file_with_bom_and_crlf_equals_its_flags(scan, previous_output, tmp_path):
    directory = tmp_path / "données d'été"
    directory.mkdir()
    shutil.copy(scan, directory / "os #1.h5")
    lines = [
        "input:",
        '  file: "os #1.h5"',
        '  rows: ["2", 5]',
        "  entry: ~",
        "reconstruction:",
        "  filter: Parzen",
        "output:",
        "  file: ~/{scan} é.h5",
        "  preview: No",
    ]
    (directory / "job.yaml").write_text("\r\n".join(lines), encoding="utf-8-sig")
    job = f"{directory.name}/job.yaml"
    home = {"HOME": tmp_path, "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", CACHE)}
    result = run_tomolith(
        "reconstruct", job, "--reconstruction.filter=hann", cwd=tmp_path, env=home
    )
    assert result.stdout == f"{tmp_path}/os #1 é.h5\n"
    assert np.array_equal(read_volume(tmp_path / "os #1 é.h5"), read_volume(previous_output))
    assert not list(tmp_path.glob("*.png"))


def test_a_rerun_inherits_all_but_the_output_and_the_device(previous_output, tmp_path):
    assert "center: auto" in read_stored_job(previous_output)
    assert abs(read_stored_center(previous_output) - CENTER) < 0.25

    result = run_tomolith("reconstruct", previous_output, cwd=tmp_path, ranks=2)
    rerun_output = tmp_path / "scan_rec.h5"
    assert result.stdout == f"{rerun_output}\n"
    assert np.array_equal(read_volume(rerun_output), read_volume(previous_output))
    assert "overwrite: false" in read_stored_job(rerun_output)
    assert "batch: auto" in read_stored_job(rerun_output)

    flags = ["-c", 31.25, "--input.rows", "null", "-o", tmp_path / "new.h5"]
    run_tomolith("reconstruct", previous_output, *flags)
    assert read_stored_center(tmp_path / "new.h5") == 31.25
    assert "filter: hann" in read_stored_job(tmp_path / "new.h5")
    assert len(read_volume(tmp_path / "new.h5")) == 8

    before = previous_output.read_bytes()
    assert (
        "overwrite"
        in run_tomolith(
            "reconstruct", previous_output, "-c", 30, "-o", previous_output, status=2
        ).stderr
    )
    assert previous_output.read_bytes() == before


def test_a_completed_job_is_reported_and_not_rewritten(previous_output):
    before = previous_output.stat()
    result = run_tomolith("reconstruct", previous_output, "-o", previous_output)
    assert "already holds" in result.stderr
    assert result.stdout == f"{previous_output}\n"
    assert previous_output.stat().st_mtime_ns == before.st_mtime_ns


def test_an_empty_job_file_is_reported(scan, tmp_path):
    result = run_tomolith(
        "reconstruct", "/dev/null", "-i", scan, "-c", CENTER, "--dry-run", cwd=tmp_path
    )
    assert "is empty" in result.stderr


def test_a_rerun_on_another_scan_repeats_the_center_search(previous_output, tmp_path):
    run_tomolith(
        "reconstruct", previous_output, "-i", write_discs(tmp_path / "next.h5", 29.5), cwd=tmp_path
    )
    assert abs(read_stored_center(tmp_path / "next_rec.h5") - 29.5) < 0.25


def test_a_rerun_preserves_a_non_utf8_name(scan, tmp_path):
    undecodable_path = shutil.copy(scan, tmp_path / os.fsdecode(b"\xe9t\xe9: 'x'\n%s.h5"))
    run_tomolith("reconstruct", "-i", undecodable_path, "-c", CENTER, "-o", tmp_path / "a.h5")
    run_tomolith("reconstruct", tmp_path / "a.h5", "-o", tmp_path / "b.h5")
    assert np.array_equal(read_volume(tmp_path / "a.h5"), read_volume(tmp_path / "b.h5"))


def test_a_directory_of_slices_can_be_rerun(previous_output, tmp_path):
    result = run_tomolith("reconstruct", previous_output, "--output.format", "tiff", cwd=tmp_path)
    assert result.stdout == f"{tmp_path}/scan_rec\n"
    run_tomolith(
        "reconstruct", "scan_rec/", "--output.format", "hdf5", "-o", "back.h5", cwd=tmp_path
    )
    assert np.array_equal(read_volume(tmp_path / "back.h5"), read_volume(previous_output))


def test_a_scan_given_as_the_job_suggests_the_input_flag(scan):
    assert "-i" in run_tomolith("reconstruct", scan, status=2).stderr


def test_a_dry_run_reads_a_piped_job_and_writes_nothing(scan, tmp_path):
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, b"geometry:\n  center: 30.5\noutput:\n  file: here.h5\n")
    os.close(write_descriptor)
    result = run_tomolith(
        "reconstruct", "/dev/stdin", "-i", scan, "--dry-run", stdin=read_descriptor, cwd=tmp_path
    )
    os.close(read_descriptor)
    assert "center: 30.5" in result.stdout
    assert f"{tmp_path}/here.h5" in result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_bad_job_is_reported_once_with_its_line(scan, tmp_path, ranks):
    (tmp_path / "job.yaml").write_text("geometry:\n  centre: 30\n")
    result = run_tomolith(
        "reconstruct", "job.yaml", "-i", scan, cwd=tmp_path, ranks=ranks, status=2
    )
    assert re.findall(r"^tomolith: .*", result.stderr, re.MULTILINE) == [
        "tomolith: job.yaml:2: unknown key geometry.centre; "
        "the nearest valid key is geometry.center"
    ]
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reconstruct"], "-i SCAN"),
        (["reconstruct", "absent.yaml"], "absent.yaml: No such file"),
        (["reconstruct", "/dev/zero"], "256 kB"),
        (["center", "-i", "a.h5", "-c", "30,5"], "decimal comma"),
        (["devices", "--device.select", "first"], "PLATFORM:DEVICE"),
    ],
)
def test_invalid_jobs_have_status_2(arguments, message):
    assert message in run_tomolith(*arguments, status=2).stderr


def test_keys_of_a_disabled_method_are_reported(scan, tmp_path):
    keys = ["--preprocess.phase.delta_beta", 100, "--output.range", "0,1", "--dry-run"]
    result = run_tomolith("reconstruct", "-i", scan, "-c", CENTER, *keys, cwd=tmp_path)
    assert result.stderr.count("has no effect") == 2


def test_center_prints_the_value_that_auto_uses(scan, previous_output):
    result = run_tomolith("center", "-i", scan, "-c", 10, ranks=2)
    assert float(result.stdout) == read_stored_center(previous_output)
    assert "confidence" in result.stderr


def test_devices_are_listed_once():
    single_rank, two_ranks = run_tomolith("devices").stdout, run_tomolith("devices", ranks=2).stdout
    assert "0:0" in single_rank
    assert two_ranks.count(single_rank.splitlines()[0]) == 1


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_is_installed_listed_and_accepted(example, tmp_path):
    assert f"conf/{example.name}" in (ROOT / "src" / "job" / "Makefile.am").read_text()
    assert f"`{example.name}`" in (ROOT / "doc" / "jobs.md").read_text()

    shutil.copy(example, tmp_path)
    is_half_acquisition = example.stem == "half-acquisition"
    with h5py.File(
        write_discs(tmp_path / "scan.h5", *((54, 360) if is_half_acquisition else ())), "r+"
    ) as file:
        if example.stem == "custom-layout":
            with h5py.File(tmp_path / "flats.h5", "w") as flats:
                flats["measurement/frames"] = file["exchange/data_white"][()]
            file["measurement/frames"] = file["exchange/data"]
            del file["exchange"]
    extra_flags = {
        "phase-contrast": "--preprocess.phase.energy 20 --preprocess.phase.distance 5 "
        "--geometry.pixel_size 10",
        "cluster": "--device.type auto",
    }.get(example.stem, "")
    usage = re.search(r"tomolith (reconstruct .*)", example.read_text())
    assert usage
    center = 54 if is_half_acquisition else CENTER
    run_tomolith(*shlex.split(f"{usage[1]} {extra_flags}"), "-c", center, "--dry-run", cwd=tmp_path)
