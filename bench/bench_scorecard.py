"""How often `why` is right, on simulated jobs given to the command as files, beside the last-arriver rule.

As a benchmark it uses seeds that tuning did not. Run by itself it uses the tuning seeds, and lists each miss.
docs/internals/testing.md defines the kinds of job and the columns.
"""

import argparse
import fnmatch
import tempfile
from pathlib import Path

import harness
from scorecard import card, jobs

SIMULATE = harness.BUILD / "tests" / "simulate"
HELD_OUT_JOBS = 25


def run(options: harness.Options) -> None:
    print("\nDiagnosis of simulated jobs, on held-out seeds", flush=True)
    results = []
    for seed in range(jobs.FIRST_HELD_OUT_SEED, jobs.FIRST_HELD_OUT_SEED + HELD_OUT_JOBS):
        with tempfile.TemporaryDirectory(dir=harness.SCRATCH) as folder:
            simulator = jobs.Simulator(SIMULATE, Path(folder))
            results += card.examine(simulator, harness.RANKSCOPE, simulator.kinds(), [seed])
    card.print_tables(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="only these kinds of job; a name may be a pattern, as in '*_ok'")
    parser.add_argument("--jobs", type=int, default=4, help="of each kind")
    parser.add_argument("--skip", type=int, default=0, help="pass over this many seeds")
    parser.add_argument("--held-out", action="store_true", help="use the other seeds, whose misses are not listed")
    parser.add_argument("--command", type=Path, default=harness.RANKSCOPE, help="the rankscope to examine")
    parser.add_argument("--simulate", type=Path, default=SIMULATE, help="the program that makes the jobs")
    parser.add_argument("--folder", type=Path, default=harness.SCRATCH / "scorecard", help="where jobs are kept")
    arguments = parser.parse_args()
    simulator = jobs.Simulator(arguments.simulate, arguments.folder)
    known = simulator.kinds()
    for pattern in arguments.kinds:
        if not fnmatch.filter(known, pattern):
            parser.error(f"no kind of job matches {pattern}; there are {', '.join(known)}")
    kinds = [kind for kind in known if any(fnmatch.fnmatch(kind, pattern) for pattern in arguments.kinds or ["*"])]
    first = (jobs.FIRST_HELD_OUT_SEED if arguments.held_out else jobs.FIRST_TUNING_SEED) + arguments.skip
    results = card.examine(simulator, arguments.command, kinds, range(first, first + arguments.jobs))
    for result in results:
        if result.marks.misses() and not arguments.held_out:
            print(card.describe(result, simulator, arguments.command))
    card.print_tables(results)


if __name__ == "__main__":
    main()
