"""What can be known of `make gpu-check` without a GPU."""

import os
import shutil
import subprocess

import pytest
from gpu.checks import CHECKS
from support.builds import ROOT

CANNOT_RUN = 3


def gpu_check(*arguments, **variables):
    command = [ROOT / "scripts" / "gpu-check", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, timeout=120)


@pytest.mark.parametrize("answer", ["exit 9", "echo No devices were found"])
def test_without_a_gpu_it_says_so(tmp_path, answer):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{answer}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    result = gpu_check(PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert result.returncode == CANNOT_RUN and "needs an NVIDIA GPU" in result.stderr and not result.stdout


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
def test_the_job_compiles_and_links():
    if subprocess.run(["nvcc", "-E", "-x", "c", "-include", "nccl.h", os.devnull], capture_output=True).returncode:
        pytest.skip("needs NCCL's header")
    result = gpu_check("--build")
    assert (result.returncode, result.stderr) == (0, "")


def test_the_manual_lists_every_check():
    rows = (ROOT / "docs/internals/gpu-check.md").read_text().splitlines()
    assert [row.split("`")[1] for row in rows if row.startswith("| `")] == [check.__name__ for check in CHECKS]
