"""A private one-node Slurm cluster, on the loopback interface."""

import contextlib
import getpass
import os
import pty
import select
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.program import ALLOW_ROOT, ROOT, TIMEOUT_SECONDS, find_program, wait_until

PATH = os.pathsep.join([str(ROOT / "scripts"), os.environ["PATH"], "/usr/sbin"])

CONFIGURATION = """\
ClusterName=private
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge.socket,cred_expire=5
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
TmpFS={directory}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=pmix
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
MaxArraySize=3
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=32 Gres=gpu:2
PartitionName=all Nodes={host} Default=YES State=UP
"""


@dataclass
class Slurm:
    environment: dict[str, str]

    def run_command(
        self,
        *command: object,
        status: int | None = 0,
        cwd: Path | None = None,
        env: dict[str, str] | None = None,
    ) -> "subprocess.CompletedProcess[str]":
        result = subprocess.run(
            [str(argument) for argument in command],
            env=self.environment | (env or {}),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert status in (None, result.returncode), (
            f"{result.returncode}: {result.stdout}{result.stderr}"
        )
        return result

    def run_on_terminal(self, *command: object, typed_line: str = "") -> str:
        """Runs `command` on a pseudo-terminal, checks its status and returns its output.

        `typed_line` is entered after the first output, such as a shell's prompt.
        """
        master, slave = pty.openpty()
        arguments = [str(argument) for argument in command]
        streams: dict[str, Any] = {"stdin": slave, "stdout": slave, "stderr": slave}
        output = b""
        with subprocess.Popen(arguments, env=self.environment, **streams) as process:
            os.close(slave)
            try:
                with contextlib.suppress(OSError):  # EIO once the slave side is closed
                    while select.select([master], [], [], TIMEOUT_SECONDS)[0]:
                        chunk = os.read(master, 4096)
                        if typed_line and not output:
                            os.write(master, f"{typed_line}\n".encode())
                        output += chunk
                assert process.wait(10) == 0, output.decode()
            finally:
                process.kill()
                os.close(master)
        return output.decode()

    def wait_for_all_jobs(self) -> None:
        wait_until(lambda: not self.run_command("squeue", "--noheader").stdout)


def find_free_ports() -> list[int]:
    with socket.socket() as first, socket.socket() as second:
        for listener in first, second:
            listener.bind(("127.0.0.1", 0))
        return [first.getsockname()[1], second.getsockname()[1]]


def write_configuration(directory: Path) -> None:
    host = socket.gethostname().split(".")[0]
    values = {
        "host": host,
        "ports": find_free_ports(),
        "user": getpass.getuser(),
        "directory": directory,
    }
    (directory / "slurm.conf").write_text(CONFIGURATION.format(**values))
    # Slurm requires a device file for each GPU that it allocates.
    (directory / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    (directory / "munge.key").touch(0o600)
    (directory / "munge.key").write_bytes(os.urandom(128))
    for name in "state", "spool":
        (directory / name).mkdir()


@contextlib.contextmanager
def start_private_slurm() -> Iterator[Slurm]:
    with contextlib.ExitStack() as stack:
        # Sockets need a short path, and munged a world-searchable directory.
        directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm", dir="/tmp"))
        )
        directory.chmod(0o755)
        write_configuration(directory)
        inherited_prefixes = ("SLURM_", "SBATCH_", "SRUN_", "SALLOC_", "SQUEUE_", "SCANCEL_")
        slurm = Slurm(
            {
                name: value
                for name, value in os.environ.items()
                if not name.startswith(inherited_prefixes)
            }
            | ALLOW_ROOT
            | {
                "PATH": PATH,
                "TOMOLITH": find_program(),
                "SLURM_CONF": str(directory / "slurm.conf"),
            }
        )

        def start_daemon(*command: str) -> None:
            daemon = stack.enter_context(subprocess.Popen(command, env=slurm.environment))
            stack.callback(daemon.terminate)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start_daemon(
            "munged", "--foreground", *(f"--{o}={directory}/munge.{f}" for o, f in files.items())
        )
        wait_until((directory / "munge.socket").exists, 30)
        start_daemon("slurmctld", "-D", "-i")
        start_daemon("slurmd", "-D")
        wait_until(lambda: slurm.run_command("sinfo", "-ho%t", status=None).stdout == "idle\n", 60)
        stack.callback(slurm.wait_for_all_jobs)
        stack.callback(slurm.run_command, "scancel", "--partition=all")
        yield slurm
