"""How each command's CPU time and memory grow from 10,000 cases to 100,000.

    scripts/venv.sh python build_tools/measure/growth.py [--rounds N]

Each case has a call of the rule and a model name of its own: the dearest way to declare it.
"""

import argparse
import json
import random
import statistics
import tempfile
from pathlib import Path

from build_speed import one_op_models
from workbench import BIN, build, execute, write_project

from iree_bench.processes import Finished

SIZES = (10_000, 100_000)


def write_results(sample: Path, target: Path, cases: int, seed: int) -> None:
    """A real run's one case, under every name. A child's peak memory starts at ours, so stream."""
    results, noise = json.loads(sample.read_bytes()), random.Random(seed)
    (case,) = results.pop("cases")
    with target.open("w", encoding="utf-8") as file:
        file.write(json.dumps(results).removesuffix("}") + ', "cases": [')
        for n in range(cases):
            own = {
                "id": case["id"].replace("/model0/", f"/model{n}/"),
                "samples_ms": [noise.gauss(1, 0.002) for _ in range(5)],
                "fingerprint": None,  # Or the two runs would be identical.
            }
            file.write(("," if n else "") + json.dumps(case | own))
        file.write("]}")


def measure(folder: Path, cases: int) -> dict[str, Finished]:
    source, tree = folder / "source", folder / "build"
    suites = "".join(
        f'iree_mlir_benchmark_suite(MODULES "NAME;model{n};SOURCE;m{n % 10}.mlir" '
        "TARGET_BACKEND vmvx DRIVER local-sync)\n"
        for n in range(cases)
    )
    write_project(source, suites, one_op_models(10))
    env = {"IREE_BENCHMARK_CACHE_DIR": str(folder / "cache")}
    finished = dict(zip(("configure", "build"), build(source, tree, env), strict=True))
    finished["build again"] = execute(
        [BIN / "cmake", "--build", tree, "--target", "iree-benchmark-suites"], env
    )

    def run(name: str, arguments: str) -> None:
        finished[name] = execute([BIN / "iree-bench", *arguments.split()], env, folder)

    run("list", "list build")
    run("run, one case", "run build --filter /model0/ --samples 1 --min-time 0.01 -o one.json")
    for seed in (1, 2):
        write_results(folder / "one.json", folder / f"{seed}.json", cases, seed)
    reports = "--json c.json --markdown c.md --html c.html --junit c.xml"
    run("report", "report 1.json --html run.html")
    run("report, a trend", "report 1.json 2.json --html trend.html")
    run("compare, trees", f"compare build build {reports}")
    run("compare, files", f"compare 1.json 2.json --drift 5 {reports}")
    return {name: one._replace(stdout="") for name, one in finished.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=3)
    rounds: dict[int, list[dict[str, Finished]]] = {cases: [] for cases in SIZES}
    for _ in range(parser.parse_args().rounds):
        for cases in SIZES:
            with tempfile.TemporaryDirectory() as scratch:
                rounds[cases].append(measure(Path(scratch), cases))

    print(f"Median CPU seconds for {SIZES[0]:,} and {SIZES[1]:,} cases, and the larger's memory")
    for name in rounds[SIZES[0]][0]:
        small, large = (statistics.median(r[name].cpu_s for r in rounds[n]) for n in SIZES)
        peak_mb = max(r[name].peak_bytes for r in rounds[SIZES[1]]) / 1e6
        print(f"  {name:<18}{small:6.1f}{large:7.1f}{large / small:6.1f} times{peak_mb:6.0f} MB")


if __name__ == "__main__":
    main()
