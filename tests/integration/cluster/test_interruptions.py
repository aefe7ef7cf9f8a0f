"""Signals, and failures of one rank."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time

import pytest

from support.capabilities import require_capability
from support.program import (
    ALLOW_ROOT,
    MPIRUN,
    TIMEOUT_SECONDS,
    find_program,
    run_tomolith,
    start_tomolith,
    wait_until,
)


@pytest.mark.parametrize(
    ("signal_number", "ranks"),
    [(signal.SIGUSR1, None), (signal.SIGTERM, None), (signal.SIGINT, None), (signal.SIGUSR1, 2)],
)
def test_a_signal_stops_the_job_and_the_rerun_resumes(long_job, tmp_path, signal_number, ranks):
    output, marker = tmp_path / "volume.h5", tmp_path / "marker"
    command = ["reconstruct", *long_job.get_arguments(output)]
    with start_tomolith(
        *command, ranks=ranks, env=long_job.make_fault_environment("delay", marker)
    ) as process:
        wait_until(lambda: marker.exists() or process.poll() is not None)
        process.send_signal(signal_number)
        stderr = process.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert process.returncode == 75, stderr
    assert not output.exists()
    run_tomolith(*command)
    long_job.assert_output(output, is_resumed=True)


@pytest.mark.parametrize(
    ("fault", "keys", "cause"),
    [
        ("read", ["--input.read", "each"], "Input/output error"),
        ("write", ["--output.layout", "parts"], "No space left on device"),
        ("write", ["--output.layout", "single"], "No space left on device"),
        ("device", [], "CL_OUT_OF_RESOURCES"),
        ("memory", [], "memory"),
    ],
)
def test_one_failing_rank_ends_all_with_one_message(long_job, tmp_path, fault, keys, cause):
    output, marker = tmp_path / "volume.h5", tmp_path / "marker"
    command = ["reconstruct", *long_job.get_arguments(output), *keys]
    stderr = run_tomolith(
        *command, ranks=3, env=long_job.make_fault_environment(fault, marker, rank=1), status=1
    ).stderr
    assert time.time() - marker.stat().st_mtime < 10
    [message] = [line for line in stderr.splitlines() if cause in line and "tomolith:" in line]
    assert f"rank 1 on {socket.gethostname()}" in message
    assert not output.exists()
    run_tomolith(*command)
    long_job.assert_output(output)


def test_progress_is_printed_only_to_a_terminal(long_job, tmp_path):
    def make_command(name):
        return ["reconstruct", *long_job.get_arguments(tmp_path / name), "--input.rows", "0,9"]

    log = run_tomolith(*make_command("log.h5"), env=long_job.make_fault_environment("delay")).stderr
    assert "s left" not in log
    assert re.search(r"Done in [\d.]+ s: .*reading.*writing.*\nDevice, .*backproject", log)
    master, slave = os.openpty()
    with open(master, "rb", 0) as terminal_output, open(slave, "wb") as stderr:
        run_tomolith(
            *make_command("terminal.h5"),
            env=long_job.make_fault_environment("delay"),
            stderr=stderr,
        )
        assert re.search(
            rb"\d of 9 slices, [\d.]+ a second, \d+ s left", terminal_output.read(4096)
        )


def test_insufficient_space_is_reported_before_reconstruction(long_job, tmp_path):
    require_capability("mount")
    mount = 'mount -t tmpfs -o size=512k tmpfs "$0" && "$@"; status=$?; ls -A "$0"; exit $status'
    small_disk = ["unshare", "--mount", "sh", "-c", mount, tmp_path]
    command = [
        find_program(),
        "reconstruct",
        *map(str, long_job.get_arguments(tmp_path / "volume.h5")),
    ]
    result = subprocess.run(
        [*small_disk, *command],
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert result.returncode == 1
    assert "free" in result.stderr
    assert result.stdout == ""


@pytest.fixture
def two_hosts():
    """Network namespaces that share one link and nothing else, by name and address."""
    require_capability("netns")
    ip = shutil.which("ip", path=os.environ["PATH"] + ":/usr/sbin")
    assert ip, "iproute2 is not installed"
    names = [f"tomolith-{os.getpid()}-{side}" for side in "ab"]
    commands = [
        *(f"netns add {name}" for name in names),
        f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}",
    ]
    for index, name in enumerate(names, 1):
        commands += [f"-n {name} address add 10.0.0.{index}/24 dev wire"]
        commands += [f"-n {name} link set {link} up" for link in ("lo", "wire")]
    try:
        for command in commands:
            subprocess.run([ip, *command.split()], check=True)
        yield ip, names
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name], check=False)


def test_ranks_on_two_hosts_communicate_over_tcp(long_job, tmp_path, two_hosts):
    ip, (local_host, remote_host) = two_hosts
    remote_shell = tmp_path / "remote-shell"
    remote_shell.write_text(
        f"#!/bin/sh\nshift\nexec {ip} netns exec {remote_host} "
        'unshare --uts sh -c "hostname remote; $*"\n'
    )
    remote_shell.chmod(0o755)
    output = tmp_path / "volume.h5"
    settings = {"plm_rsh_agent": remote_shell, "pml": "ob1", "btl": "tcp,self"}
    environment = {f"OMPI_MCA_{name}": str(value) for name, value in settings.items()}
    environment["PRTE_MCA_plm_ssh_agent"] = str(remote_shell)  # Open MPI 5
    launcher = [ip, "netns", "exec", local_host, *MPIRUN, "--host", "10.0.0.1,10.0.0.2", "-n", "2"]
    subprocess.run(
        [*launcher, find_program(), "reconstruct", *map(str, long_job.get_arguments(output))],
        env=os.environ | ALLOW_ROOT | environment,
        stdin=subprocess.DEVNULL,
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    long_job.assert_output(output)
    received = ["netns", "exec", remote_host, "cat", "/sys/class/net/wire/statistics/rx_bytes"]
    assert int(subprocess.check_output([ip, *received])) > long_job.scan.stat().st_size / 3
