"""The results of `iree-bench run` as a Markdown table: each model, in IREE and in every baseline.

.venv/bin/python build_tools/measure/engines_table.py RESULTS...
"""

import sys
from pathlib import Path

from iree_bench.report.ratios import describe_ratio, geometric_means
from iree_bench.report.units import format_ms
from iree_bench.results.runs import CaseResult, read_results
from iree_bench.toolchain.engines import ENGINES
from iree_bench.tree.manifest import IREE


def row(case: CaseResult, engines: list[str], by_id: dict[str, CaseResult]) -> list[str]:
    assert case.facts
    theirs = {by_id[i].engine: by_id[i] for i in case.facts.baselines if i in by_id}
    times = [_time(each) for each in (case, *map(theirs.get, engines))]
    fastest = [describe_ratio(v.ratio, v.interval, v.name) for v in case.rivals[:1]]
    return [case.facts.model, str(case.facts.threads or "GPU"), *times, "".join(fastest)]


def _time(case: CaseResult | None) -> str:
    if case is None:
        return ""
    return format_ms(case.median_ms) if case.status == "ok" else case.status


def main() -> None:
    runs = [read_results(Path(name)) for name in sys.argv[1:]]
    by_id = {case.id: case for run in runs for case in run.cases}
    engines = [name for name in ENGINES if any(case.engine == name for case in by_id.values())]
    ours = [case for case in by_id.values() if case.engine == IREE and case.rivals]
    heading = ["Model", "Threads", "IREE", *(ENGINES[name].title for name in engines), "IREE is"]
    rule = ["---", *["--:"] * (2 + len(engines)), "---"]
    for cells in (heading, rule, *sorted(row(case, engines, by_id) for case in ours)):
        print(f"| {' | '.join(cells)} |")
    settings = dict.fromkeys(case.settings for case in by_id.values() if case.settings)
    notes = dict.fromkeys(text for case in by_id.values() for text in case.caveats.values())
    print()
    for line in (*geometric_means(ours), runs[0].machine, *settings, *notes):
        print(f"- {line}")


if __name__ == "__main__":
    main()
