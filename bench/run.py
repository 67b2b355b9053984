"""Runs the benchmarks: each bench_NAME.py beside this file has a run(options)."""

import argparse
import importlib
from pathlib import Path

import harness


def main() -> None:
    names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--peer", action="append", type=Path, default=[], help="another profiler plugin to measure")
    arguments = parser.parse_args()
    for name in set(arguments.only) - set(names):
        parser.error(f"no benchmark is called {name}")
    harness.SCRATCH.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or names:
        try:
            importlib.import_module(f"bench_{name}").run(harness.Options(arguments.peer))
        except harness.Unavailable as reason:
            print(f"\n{name}: skipped: {reason}")


if __name__ == "__main__":
    main()
