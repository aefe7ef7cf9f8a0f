"""tomolith serve and tomolith submit."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from support.files import read_dataset, read_volume
from support.long_job import CENTER, write_phantom
from support.program import (
    TIMEOUT_SECONDS,
    reconstruct_volume,
    run_tomolith,
    start_tomolith,
    wait_until,
)
from support.service import run_service, wait_for_result

# 500 for a full soak.
SOAK_JOBS = int(os.environ.get("TOMOLITH_SOAK_JOBS", "60"))


@pytest.fixture
def spool(tmp_path):
    (tmp_path / "spool").mkdir()
    return tmp_path / "spool"


def format_job(scan, output):
    return (
        f"input: {{file: '{scan}', rows: [40, 42]}}\n"
        f"geometry: {{center: {CENTER}}}\noutput: {{file: '{output}'}}\n"
    )


def submit_job(spool, *arguments, **options):
    return Path(run_tomolith("submit", spool, *arguments, **options).stdout.removesuffix("\n"))


def read_process_counter(pid, file, name):
    return int(re.findall(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text())[0])


@pytest.mark.parametrize("ranks", [None, 2])
def test_submitted_jobs_run_and_report(long_job, spool, tmp_path, ranks):
    name = 'a "volume" of $HOME\'s.h5'
    shutil.copy(long_job.scan, tmp_path / "scan.h5")
    with run_service(spool, ranks=ranks):
        job = ["-i", "scan.h5", "-o", name, "--wait"]
        assert submit_job("spool", *job, "-c", CENTER, cwd=tmp_path) == tmp_path / name
        failure = run_tomolith("submit", "spool", *job, "-c", 30, cwd=tmp_path, status=2)
        assert "output.overwrite" in failure.stderr
        automatic_job = submit_job(spool, "-i", long_job.scan, "-o", tmp_path / "automatic.h5")
        result = wait_for_result(spool, "done", automatic_job.name)
    long_job.assert_output(tmp_path / name)
    assert result["status"] == "done"
    assert result["output"] == str(tmp_path / "automatic.h5")
    assert result["ranks"] == (ranks or 1)
    assert result["center"] == pytest.approx(CENTER, abs=0.5)
    assert 0 < result["center_confidence"] <= 1
    assert len(list(spool.glob("failed/*.json"))) == 1


def test_submit_checks_the_job(long_job, spool):
    assert "nowhere.h5" in run_tomolith("submit", spool, "-i", "nowhere.h5", status=2).stderr
    paganin = ["--preprocess.phase.method", "paganin"]
    assert (
        "delta_beta"
        in run_tomolith("submit", spool, "-i", long_job.scan, *paganin, status=2).stderr
    )
    assert not list(spool.iterdir())


def test_a_waiting_submit_ends_when_its_job_is_deleted(long_job, spool):
    with start_tomolith("submit", spool, "-i", long_job.scan, "--wait") as process:
        assert process.stderr
        assert "no service" in process.stderr.readline()
        next(spool.glob("*.yaml")).unlink()
        assert process.wait(TIMEOUT_SECONDS) == 1


def test_jobs_run_oldest_first_and_bad_ones_do_not_stop_the_service(long_job, spool, tmp_path):
    valid_job = format_job(long_job.scan, "../last.h5")
    (tmp_path / "elsewhere.yaml").write_text(valid_job)
    (spool / "syntax.yaml").write_text("input: [")
    (spool / "link.yaml").symlink_to(tmp_path / "elsewhere.yaml")
    os.mkfifo(spool / "pipe.yaml")
    (spool / "directory.yaml").mkdir()
    (spool / "missing.yaml").write_text(format_job("nowhere.h5", "out.h5"))
    (spool / "huge.yaml").write_text(valid_job + "#" * 300000)
    (spool / "open.yaml").write_text(valid_job)
    (spool / "open.yaml").chmod(0o666)
    causes = {
        "syntax": "syntax.yaml:",
        "link": "not a regular file",
        "pipe": "not a regular file",
        "directory": "not a regular file",
        "missing": str(spool / "nowhere.h5"),
        "huge": "limit",
        "open": "any user may write",
    }
    if os.geteuid() == 0:
        (spool / "foreign.yaml").write_text(valid_job)
        os.chown(spool / "foreign.yaml", 4321, -1)
        causes["foreign"] = "owned by user 4321"
    for age, name in enumerate(causes):
        os.utime(spool / f"{name}.yaml", (age, age), follow_symlinks=False)
    ignored = {".hidden.yaml", "notes.txt"}
    for name in ["good.yaml", *ignored]:
        (spool / name).write_text(valid_job)

    with run_service(spool):
        assert not wait_for_result(spool, "done", "good.yaml")["already_complete"]
    for name, cause in causes.items():
        result = wait_for_result(spool, "failed", f"{name}.yaml")
        assert (result["status"], result["exit_status"]) == ("failed", 2)
        assert cause in result["error"]
    log = (tmp_path / "service.log").read_text()
    assert re.findall(r"Job (\w+).yaml (?:failed|is done)", log) == [*causes, "good"]
    assert np.array_equal(read_volume(tmp_path / "last.h5"), long_job.expected[40:42])
    assert {path.name for path in spool.iterdir() if path.is_file()} == ignored


def test_a_copied_job_is_debounced_and_replaces_no_earlier_result(long_job, spool, tmp_path):
    (spool / "done").mkdir()
    (spool / "done" / "job.json").write_text("earlier")
    with run_service(spool):
        with (spool / "job.yaml").open("w", buffering=1) as job_file:
            for line in format_job(long_job.scan, tmp_path / "slow.h5").splitlines(keepends=True):
                time.sleep(0.7)
                last_write_time = time.monotonic()
                job_file.write(line)
        wait_until(lambda: not (spool / "job.yaml").exists())
        assert time.monotonic() - last_write_time >= 2
        [job] = wait_until(lambda: list(spool.glob("*[de]/job*.yaml")))
    assert wait_for_result(spool, "done", job.name)["output"] == str(tmp_path / "slow.h5")
    assert (spool / "done" / "job.json").read_text() == "earlier"


def test_a_submitted_job_is_not_debounced(long_job, spool, tmp_path):
    """Its modification time changes continuously here."""
    job = submit_job(spool, "-i", long_job.scan, "-o", tmp_path / "volume.h5", "-c", CENTER)
    with run_service(spool), pytest.raises(FileNotFoundError):
        wait_until(lambda: os.utime(job), 30)


def test_a_rerun_reads_nothing_unless_the_input_changed(spool, tmp_path):
    scan = write_phantom(tmp_path / "scan.h5")

    def measure_read_fraction(center):
        output = tmp_path / f"{center}.h5"
        before = read_process_counter(service.pid, "io", "rchar")
        submit_job(spool, "-i", scan, "-o", output, "-c", center, "--wait")
        bytes_read = read_process_counter(service.pid, "io", "rchar") - before
        assert np.array_equal(
            read_volume(output), reconstruct_volume(scan, tmp_path / "own.h5", center)
        )
        (tmp_path / "own.h5").unlink()
        return bytes_read / scan.stat().st_size

    with run_service(spool) as service:
        assert measure_read_fraction(31) > 0.9
        assert measure_read_fraction(32.5) < 0.1
        scan.chmod(0o600)
        os.link(scan, tmp_path / "link.h5")
        assert measure_read_fraction(33) < 0.9  # only the content samples
        scan.write_bytes(write_phantom(tmp_path / "other.h5", center=30).read_bytes())
        assert measure_read_fraction(30) > 0.9


def test_the_automatic_tilt_is_reused_only_for_the_same_scan(spool, tmp_path):
    scan = tmp_path / "scan.h5"
    with run_service(spool):
        for tilt in 1.5, -2:
            run_tomolith("phantom", "-o", scan, "--size", 128, "--tilt", tilt, "--overwrite")
            tilts = []
            for center in 63.5, 64:
                output = tmp_path / f"{tilt}_{center}.h5"
                job = ["-i", scan, "-o", output, "-c", center, "--input.rows", "60,62"]
                submit_job(spool, *job, "--wait")
                tilts.append(read_dataset(output, "/entry/reconstruction/parameters/tilt"))
            assert tilts[0] == tilts[1] == pytest.approx(tilt, abs=0.1)


def test_an_input_key_reopens_the_scan(spool, tmp_path):
    scan, output = write_phantom(tmp_path / "scan.h5", rows=2), tmp_path / "second.h5"
    job = ["-i", scan, "-c", CENTER, "--wait"]
    with run_service(spool):
        submit_job(spool, *job, "-o", tmp_path / "first.h5")
        submit_job(spool, *job, "-o", output, "--input.flat_exposure", 0.9)
    expected = reconstruct_volume(
        scan, tmp_path / "expected.h5", CENTER, {"input.flat_exposure": 0.9}
    )
    assert np.array_equal(read_volume(output), expected)


def test_a_second_service_is_refused(spool):
    with run_service(spool) as first:
        assert f"process {first.pid} on" in run_tomolith("serve", spool, ranks=2, status=2).stderr


def test_a_linked_results_directory_is_refused(spool, tmp_path):
    (spool / "done").symlink_to(tmp_path)
    assert "not a link" in run_tomolith("serve", spool, status=2).stderr


def test_service_device_keys_replace_automatic_ones(long_job, spool, tmp_path):
    job = ["-i", long_job.scan, "-o", tmp_path / "volume.h5", "-c", CENTER, "--wait"]
    with run_service(spool, "--device.select", "60:60"):
        assert "60:60" in run_tomolith("submit", spool, *job, status=2).stderr
        submit_job(spool, *job, "--device.select", "0:0")


def test_signals_leave_the_job_for_the_next_service(long_job, spool, tmp_path):
    job = submit_job(spool, *long_job.get_arguments(tmp_path / "volume.h5"))
    for stop_index in range(3):  # as often as crashes would fail it
        marker = tmp_path / f"marker{stop_index}"
        with run_service(spool, env=long_job.make_fault_environment("delay", marker)):
            wait_until(marker.exists)
    with run_service(spool):
        assert wait_for_result(spool, "done", job.name)["resumed_slices"] > 0
    long_job.assert_output(tmp_path / "volume.h5", is_resumed=True)


@pytest.mark.parametrize(("crash_count", "directory"), [(2, "done"), (3, "failed")])
def test_a_job_is_retried_until_the_third_crash(long_job, spool, tmp_path, crash_count, directory):
    job = submit_job(spool, *long_job.get_arguments(tmp_path / "volume.h5"))
    for _ in range(crash_count):
        run_tomolith(
            "serve", spool, env=long_job.make_fault_environment("crash"), status=-signal.SIGKILL
        )
    with run_service(spool):
        result = wait_for_result(spool, directory, job.name)
        assert directory == "done" or "crashed 3 times" in result["error"]
        submit_job(spool, *long_job.get_arguments(tmp_path / "volume.h5"), "--wait")
    long_job.assert_output(tmp_path / "volume.h5")


def test_a_lost_device_fails_one_job_only(long_job, spool, tmp_path):
    job = [*long_job.get_arguments(tmp_path / "volume.h5"), "--wait"]
    with run_service(spool, ranks=2, env=long_job.make_fault_environment("device", rank=1)):
        assert "rank 1 on" in run_tomolith("submit", spool, *job, status=1).stderr
        submit_job(spool, *job)
    long_job.assert_output(tmp_path / "volume.h5")


def test_idle_ranks_sleep_and_any_of_them_can_be_signalled(spool):
    def get_cpu_seconds(pid):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    with run_service(spool, ranks=2) as launcher:
        ranks = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        assert len(ranks) == 2

        def is_idle_for_one_second():
            before = sum(map(get_cpu_seconds, ranks))
            time.sleep(1)
            return sum(map(get_cpu_seconds, ranks)) - before < 0.05

        wait_until(is_idle_for_one_second, 20)
        os.kill(max(map(int, ranks)), signal.SIGUSR1)
        launcher.wait(TIMEOUT_SECONDS)


def list_descriptors_and_reject_sockets(pid):
    targets = [path.readlink() for path in Path(f"/proc/{pid}/fd").iterdir()]
    assert not [target for target in targets if "socket" in str(target)]
    return targets


def test_the_service_opens_no_socket(long_job, spool, tmp_path):
    with run_service(spool) as service:
        run_tomolith("submit", spool, *long_job.get_arguments(tmp_path / "volume.h5"), "--wait")
        time.sleep(0.2)  # the service still syncs the result
        assert "service.log" in [
            target.name for target in list_descriptors_and_reject_sockets(service.pid)
        ]


def test_memory_and_descriptors_do_not_leak(long_job, spool, tmp_path):
    scans = [long_job.scan, write_phantom(tmp_path / "other.h5", rows=48)]

    def run_jobs(count):
        for index in range(count):
            rows = "900,901" if index % 10 == 5 else f"{index % 5},{index % 5 + 4}"
            job = ["-i", scans[index // 5 % 2], "--input.rows", rows, "-c", 30 + index / 1000]
            job += ["-o", tmp_path / "volume.h5", "--output.overwrite", "--wait"]
            run_tomolith("submit", spool, *job, status=2 if rows == "900,901" else 0)
        time.sleep(0.2)  # the service still syncs the last result
        descriptors = list_descriptors_and_reject_sockets(service.pid)
        return read_process_counter(service.pid, "status", "VmRSS"), len(descriptors)

    # The address sanitizer would quarantine freed memory.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    with run_service(spool, env={"ASAN_OPTIONS": options}) as service:
        kilobytes, descriptors = run_jobs(20)
        kilobytes_after, descriptors_after = run_jobs(SOAK_JOBS)
    print(f"{kilobytes} to {kilobytes_after} kB, {descriptors} to {descriptors_after} descriptors")
    assert descriptors_after == descriptors
    assert kilobytes_after - kilobytes < 4000
