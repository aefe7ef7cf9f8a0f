"""The Slurm scripts, against a private Slurm, and the checks of Slurm's environment."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from support.capabilities import require_capability
from support.files import read_dataset
from support.long_job import CENTER, write_phantom
from support.private_slurm import start_private_slurm
from support.program import (
    ALLOW_ROOT,
    MPIRUN,
    ROOT,
    TIMEOUT_SECONDS,
    find_program,
    run_tomolith,
    wait_until,
)

ON_CPU = ["--device.type", "cpu"]
SPECIAL_CHARACTER_NAMES = [
    "two words.h5",
    'it\'s "$(touch injected)" `touch injected` $HOME %j *.h5',
]


@pytest.fixture(scope="module")
def slurm():
    require_capability("slurm")
    with start_private_slurm() as cluster:
        yield cluster


def parse_table(text):
    return [line.split("\t") for line in text.splitlines()[1:]]


def test_status_lists_state_center_and_confidence(long_job, tmp_path):
    for name in "complete.h5", "partial.h5", "new.h5":
        shutil.copy(long_job.scan, tmp_path / name)
    (tmp_path / "list").write_text(
        "complete.h5\r\n\npartial.h5\nnew.h5\nabsent.h5\ncomplete_rec.h5"
    )
    run_tomolith("reconstruct", "-i", "complete.h5", cwd=tmp_path)
    failure_options = {"env": long_job.make_fault_environment("device"), "status": 1}
    run_tomolith(
        "reconstruct", "-i", "partial.h5", "--device.batch", 8, cwd=tmp_path, **failure_options
    )
    before = set(tmp_path.iterdir())

    no_device = {"OCL_ICD_VENDORS": tmp_path}
    result = run_tomolith("status", "--list", "list", cwd=tmp_path, env=no_device, status=2)
    rows = parse_table(result.stdout)
    assert [row[0] for row in rows] == ["complete", "partial", "new", "refused"]
    assert float(rows[0][1]) == pytest.approx(CENTER, abs=0.5)
    assert 0 < float(rows[0][2]) <= 1
    assert rows[1][1:3] == rows[0][1:3]
    assert rows[2][1:] == ["-", "-", "new.h5", str(tmp_path / "new_rec.h5")]
    assert "absent.h5" in result.stderr
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("env", "ranks", "status"),
    [
        ({"SLURM_STEP_NUM_TASKS": 4}, None, 2),
        ({"SLURM_STEP_NUM_TASKS": 4}, 2, 0),
        ({"SLURM_NTASKS": 4}, None, 0),
    ],
    ids=["task", "under mpirun's daemons", "batch script"],
)
def test_only_a_steps_own_tasks_must_match_the_mpi_size(env, ranks, status):
    run_tomolith("devices", env=env, ranks=ranks, status=status)


def test_srun_joins_tasks_through_pmix(slurm, long_job, tmp_path):
    command = [find_program(), "reconstruct", *long_job.get_arguments(tmp_path / "volume.h5")]
    failure = slurm.run_command("srun", "-n2", "--mpi=none", *command, status=2)
    assert "started 2 tasks but the MPI size is 1" in failure.stderr
    assert not list(tmp_path.iterdir())
    slurm.run_command("srun", "-n2", "--mpi=pmix", *command)
    long_job.assert_output(tmp_path / "volume.h5")


def test_other_launches_work_in_a_batch_script(slurm, tmp_path):
    script = " && ".join(
        f'{launcher} "$TOMOLITH" devices' for launcher in ("", "srun -n1", "mpirun -n 2")
    )
    slurm.run_command("sbatch", "-n3", "--wait", "--wrap", script, cwd=tmp_path)


DEVICES_COMMAND = '"$TOMOLITH" devices'
# Without `exec`, so that tomolith is a child of the task.
WRAPPER_COMMAND = ["bash", "-c", f"{DEVICES_COMMAND}; exit $?"]


def parse_rank_counts(output):
    """The MPI size of each run of `tomolith devices`."""
    return [len(re.findall(r"rank \d+ on", listing)) for listing in output.split("Ranks:")[1:]]


@pytest.mark.parametrize("task_count", [1, 2])
def test_commands_in_an_interactive_shell_are_not_ranks(slurm, task_count):
    commands = [DEVICES_COMMAND, DEVICES_COMMAND, f'echo "$({DEVICES_COMMAND})"']
    output = slurm.run_on_terminal(
        *["srun", f"-n{task_count}", "--pty", "bash", "--norc"],
        typed_line=" && ".join(['test "$PMIX_RANK" = 0', *commands]) + "; exit",
    )
    assert parse_rank_counts(output) == [1, 1, 1]


def test_launchers_work_in_an_interactive_shell(slurm):
    commands = [
        f"mpirun -n 2 {DEVICES_COMMAND}",
        f"srun --overlap -n2 {DEVICES_COMMAND}",
        f"srun --overlap -n2 bash -c 'timeout 300 {DEVICES_COMMAND}; exit $?'",
        f"! srun --overlap -n2 --mpi=none {DEVICES_COMMAND}",
    ]
    output = slurm.run_on_terminal(
        "srun", "-n2", "--pty", "bash", "--norc", typed_line=" && ".join(commands) + "; exit"
    )
    assert parse_rank_counts(output) == [2, 2, 2]
    assert "started 2 tasks but the MPI size is 1" in output


@pytest.mark.parametrize("options", [[], ["--pty"]])
def test_a_wrapper_script_is_a_launch(slurm, options):
    output = slurm.run_on_terminal("srun", "-n2", *options, *WRAPPER_COMMAND)
    assert parse_rank_counts(output) == [2]


def test_a_single_task_runs_several_commands(slurm):
    result = slurm.run_command(
        "srun", "-n1", "bash", "-c", f"{DEVICES_COMMAND} && {DEVICES_COMMAND}"
    )
    assert parse_rank_counts(result.stdout) == [1, 1]


def test_the_job_script_requires_a_gpu(slurm, long_job, tmp_path):
    job = ["tomolith-slurm-job", "reconstruct", *long_job.get_arguments(tmp_path / "volume.h5")]
    no_device = {"OCL_ICD_VENDORS": "pocl.icd"}
    result = slurm.run_command(
        "sbatch", "--wait", "-olog", *job, cwd=tmp_path, env=no_device, status=None
    )
    assert result.returncode not in (0, 75)
    assert "GPU" in (tmp_path / "log").read_text()


def start_slow_job(slurm, long_job, directory):
    """Returns the command's arguments and the array task ID, after the task has started."""
    arguments = [
        *long_job.get_arguments(directory / "volume.h5"),
        *ON_CPU,
        "--gpus",
        2,
        "--cores",
        1,
    ]
    fault = long_job.make_fault_environment("delay", directory / "marker")
    submitted = slurm.run_command("tomolith-slurm", "submit", *arguments, cwd=directory, env=fault)
    wait_until((directory / "marker").exists)
    return arguments, submitted.stdout.split()[-1] + "_0"


@pytest.mark.parametrize("target", [["--batch"], []], ids=["warning", "tasks"])
def test_a_signalled_job_is_requeued_and_finishes(slurm, long_job, tmp_path, target):
    arguments, task = start_slow_job(slurm, long_job, tmp_path)
    assert (
        "Nothing" in slurm.run_command("tomolith-slurm", "submit", *arguments, cwd=tmp_path).stdout
    )
    assert (
        "\nrunning"
        in slurm.run_command("tomolith-slurm", "status", *arguments, cwd=tmp_path).stdout
    )
    slurm.run_command("scancel", *target, f"--signal={signal.SIGUSR1.value}", task)
    slurm.wait_for_all_jobs()
    long_job.assert_output(tmp_path / "volume.h5", is_resumed=True)
    log = (tmp_path / "tomolith-slurm-jobs" / f"{task}.log").read_text()
    assert log.index("exit status 75") < log.index("exit status 0")


def test_a_cancelled_job_stays_cancelled(slurm, long_job, tmp_path):
    arguments, task = start_slow_job(slurm, long_job, tmp_path)
    slurm.run_command("scancel", task)
    slurm.wait_for_all_jobs()
    assert (
        "\npartial"
        in slurm.run_command("tomolith-slurm", "status", *arguments, cwd=tmp_path).stdout
    )


def test_a_job_stopped_by_command_is_not_requeued(slurm, long_job, tmp_path):
    _, task = start_slow_job(slurm, long_job, tmp_path)
    run_tomolith("stop", tmp_path / "volume.h5")
    slurm.wait_for_all_jobs()
    log = (tmp_path / "tomolith-slurm-jobs" / f"{task}.log").read_text()
    assert re.findall(r"exit status (\d+)", log) == ["75"]
    assert not (tmp_path / "volume.h5").exists()


def test_a_list_runs_as_arrays_and_resubmits_only_unfinished_scans(slurm, tmp_path):
    directory = tmp_path / "$data 'of' today"
    directory.mkdir()
    centers = dict(zip([*SPECIAL_CHARACTER_NAMES, "c.h5", "d.h5"], [30, 31, 32, 33], strict=True))
    for name, center in centers.items():
        write_phantom(directory / name, center, rows=16)
    (directory / "list").write_text("c.h5\nd.h5\n")
    (directory / "job.yaml").write_text("output: {file: 'out/{scan}.h5'}")

    def run_action(action, *extra_arguments, **options):
        arguments = [
            "-j",
            "job.yaml",
            *SPECIAL_CHARACTER_NAMES,
            "--list=list",
            *ON_CPU,
            *extra_arguments,
        ]
        return slurm.run_command("tomolith-slurm", action, *arguments, cwd=directory, **options)

    def get_states():
        slurm.wait_for_all_jobs()
        return [line.split()[0] for line in run_action("status").stdout.splitlines()[1:]]

    assert "would both write" in run_action("submit", "-o", "same.h5", status=2).stderr
    assert get_states() == ["new"] * 4
    assert run_action("submit").stdout.count("job array") == 2  # this cluster's arrays hold three
    assert get_states() == ["complete"] * 4
    for name, center in centers.items():
        actual = read_dataset(directory / "out" / name, "/entry/reconstruction/parameters/center")
        assert actual == pytest.approx(center, abs=0.5)
        assert f" {actual:.2f} " in run_action("status").stdout
    assert not list(tmp_path.rglob("injected"))

    (directory / "out" / "c.h5").unlink()
    assert "Submitted 1 " in run_action("submit", env={"OCL_ICD_VENDORS": str(tmp_path)}).stdout
    assert get_states() == ["complete", "complete", "failed", "complete"]
    assert "Submitted 1 " in run_action("submit", "--", "--time=10").stdout
    assert get_states() == ["complete"] * 4


def test_the_service_runs_under_slurm(slurm, long_job, tmp_path):
    job = ["tomolith-slurm-job", "serve", "spool", *ON_CPU]
    job_id = slurm.run_command("sbatch", "--parsable", "-n2", *job, cwd=tmp_path).stdout.strip()
    run_tomolith(
        "submit", tmp_path / "spool", *long_job.get_arguments(tmp_path / "volume.h5"), "--wait"
    )
    slurm.run_command("scancel", job_id)
    slurm.wait_for_all_jobs()
    long_job.assert_output(tmp_path / "volume.h5")


@pytest.mark.parametrize(
    ("device_count", "expected_message"), [(2, "PASSED"), (1, "ranks share a device")]
)
def test_the_site_check(tmp_path, device_count, expected_message):
    require_capability("h5diff")
    require_capability("pocl")
    settings = {
        "TOMOLITH": find_program(),
        "TOMOLITH_CHECK_SIZE": "64",
        "TOMOLITH_CHECK_TYPE": "cpu",
    }
    result = subprocess.run(
        [ROOT / "scripts" / "tomolith-site-check", tmp_path, *MPIRUN, "-n", "2"],
        env=os.environ
        | ALLOW_ROOT
        | settings
        | {"POCL_DEVICES": " ".join(["pthread"] * device_count)},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert expected_message in result.stdout + result.stderr
    assert (result.returncode == 0) == (expected_message == "PASSED")
    assert not list(tmp_path.iterdir())
