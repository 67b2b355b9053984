"""How often `why` is right, on simulated jobs whose seeds were not used for tuning.

There are 60 jobs for each of 25 faults, of 4 to 128 ranks in every mix of tensor, pipeline, data and expert
parallelism. Each is marked against the simulator's truth, beside the last-arriver rule, and is run again with its
clocks 5 s apart and with its ranks renumbered. docs/simulator.md defines the faults and the columns.
"""

import subprocess

import harness

JOBS_PER_FAULT = 60


def run(options: harness.Options) -> None:
    print("\nDiagnosis of simulated jobs, on held-out seeds", flush=True)
    scorecard = harness.BUILD / "bench" / "scorecard"
    subprocess.run([scorecard, "--held-out", "--jobs", str(JOBS_PER_FAULT)], check=True)
