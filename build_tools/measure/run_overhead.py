"""The share of a run's time that is the runner's own, and not a launch of IREE's tools.

scripts/venv.sh python build_tools/measure/run_overhead.py build
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from unittest import mock

import psutil

from iree_bench.cli.main import iree_bench
from iree_bench.devices.base import Launch, Launched
from iree_bench.devices.host import HostDevice


def main() -> None:
    in_tools: list[float] = []
    real_run = HostDevice.run

    def timed_run(device: HostDevice, launches: Sequence[Launch]) -> list[Launched]:
        results = real_run(device, launches)
        in_tools.append(max(launched.finished.wall_s for launched in results))
        return results

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(HostDevice, "run", timed_run):
        iree_bench.main(["run", sys.argv[1], "-o", f"{folder}/results.json"], standalone_mode=False)
    # From the start of this process, so that Python's own start and the imports count.
    total = time.time() - psutil.Process().create_time()
    own = total - sum(in_tools)
    print(f"{total:.1f} s and {len(in_tools)} launches; our own: {own:.2f} s, {own / total:.1%}")


if __name__ == "__main__":
    main()
