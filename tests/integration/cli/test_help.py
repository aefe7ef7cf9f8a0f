"""Help, the generated pages and usage errors, none of which needs a scan."""

import re
import shlex
import subprocess

import pytest

from support.program import ROOT, run_tomolith


@pytest.fixture(scope="module")
def help_texts():
    names = re.findall(r"^  ([a-z]+) ", run_tomolith("--help").stdout, re.MULTILINE)
    assert "help" in names
    return {name: run_tomolith(name, "--help").stdout for name in names}


def parse_flags(text):
    return re.findall(r"^  (?:-\w, )?(--\S+)", text, re.MULTILINE)


def test_the_key_reference_is_current():
    assert (ROOT / "doc" / "keys.md").read_text() == run_tomolith("reference", "keys").stdout, (
        "run: tomolith reference keys > doc/keys.md"
    )


def test_the_man_page_has_every_command_and_flag(help_texts):
    page = run_tomolith("reference", "man").stdout.replace("\\&", "").replace("\\-", "-")
    for name, text in help_texts.items():
        assert f'.SS "tomolith {name}' in page
        assert all(f"{flag} " in page for flag in parse_flags(text))


def get_completions(script, *arguments):
    line = shlex.join(["tomolith", *arguments])
    call = f'COMP_WORDS=({line}); COMP_CWORD={len(arguments)}; _tomolith; echo "${{COMPREPLY[@]}}"'
    result = subprocess.run(
        ["bash"], input=f"{script}\n{call}", capture_output=True, text=True, check=True
    )
    return result.stdout.split()


def test_completion_lists_commands_flags_and_values(help_texts):
    script = run_tomolith("reference", "bash").stdout
    assert get_completions(script, "") == list(help_texts)
    for name, text in help_texts.items():
        assert set(parse_flags(text)) <= set(get_completions(script, name, "--"))
    assert get_completions(script, "reconstruct", "--reconstruction.filter", "ha") == [
        "hamming",
        "hann",
    ]
    assert get_completions(script, "reconstruct", "--output.format", "=", "t") == ["tiff"]
    assert get_completions(script, "reconstruct", "-i", "") == []  # left to the shell: file names


def test_help_and_version_print_once_and_need_no_mpi():
    unusable_mpi = {"OMPI_MCA_pml": "absent"}
    version = run_tomolith("--version", env=unusable_mpi).stdout
    assert re.fullmatch(r"tomolith \d+\.\d+\.\d+\n", version)
    assert run_tomolith("--version", ranks=2, env=unusable_mpi).stdout == version
    assert run_tomolith("reference", "-h", ranks=2, env=unusable_mpi).stdout.count("Usage:") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no command"),
        (["hlep"], "the nearest is help"),
        (["scan.h5"], "comes first"),
        (["reference", "pdf"], "keys|man|bash"),
    ],
)
def test_wrong_usage_has_status_2(arguments, message):
    result = run_tomolith(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_wrong_usage_under_a_launcher_is_reported_once():
    assert run_tomolith("hlep", ranks=3, status=2).stderr.count("unknown command") == 1


def test_a_result_that_cannot_be_printed_is_a_failure():
    with open("/dev/full", "w") as full_device:
        assert "standard output" in run_tomolith("--version", stdout=full_device, status=1).stderr
