"""Many random programs: `python -m tests.compiler.long_run FIRST LAST`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from tests.compiler.programs import Program, failure


def main(first, last):
    """Run the seeds in another process, so that a crash in native code is reported like any failure."""
    failed, worker = [], ProcessPoolExecutor(1)
    for seed in range(first, last + 1):
        try:
            report = worker.submit(failure, seed).result()
        except BrokenProcessPool:
            report, worker = f"Seed {seed} crashed:\n{Program(seed).source}\n", ProcessPoolExecutor(1)
        if report:
            failed.append(seed)
            print(report, flush=True)
    worker.shutdown()
    print(f"{len(failed)} of {last + 1 - first} programs failed: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
