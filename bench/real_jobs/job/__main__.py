"""Starts a rank. Imports are most of a job's cost, so they go without Triton and without garbage collections."""

import gc
import sys

gc.disable()
sys.modules["triton"] = None  # type: ignore[assignment]

# An optimizer imports this when it is made. Here that comes before set-up, where no timeout is running.
import torch._dynamo  # noqa: E402, F401

from real_jobs.job.train import main  # noqa: E402

main()
