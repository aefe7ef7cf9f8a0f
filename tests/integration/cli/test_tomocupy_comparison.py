"""The benchmark script runs each of our jobs, and asks tomocupy for the output that it reports."""

import os
import re
import subprocess
import sys

from support.program import ROOT, TIMEOUT_SECONDS, find_program, run_tomolith


def test_comparison_names_the_peers_format(tmp_path):
    scan, peer, calls = tmp_path / "scan.h5", tmp_path / "tomocupy", tmp_path / "calls"
    run_tomolith("phantom", "-o", scan, "--size", 128, "--rows", 4, "--angles", 32)
    peer.write_text('#!/bin/sh\necho "$@" >>"$CALLS"\n')
    peer.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    script = ROOT / "scripts" / "compare_with_tomocupy.py"
    table = subprocess.check_output(
        [sys.executable, script, scan, "--folders", tmp_path, "--methods", "direct"],
        env={**os.environ, "PATH": path, "TOMOLITH": find_program(), "CALLS": str(calls)},
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    jobs = re.findall(r"\| (\w+) \| tomolith direct \| \d", table)
    assert jobs == ["single", "parts", "tiff", "rows", "sweep"]
    # The warm-up, single, tiff (which is also compared with parts), rows and sweep.
    formats = re.findall(r"--save-format (\w+)", calls.read_text())
    assert formats == ["tiff", "h5nolinks", "tiff", "tiff", "tiff"]
