"""One run, for the terminal."""

from collections import Counter
from collections.abc import Callable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from iree_bench.report.fastest import placings_of
from iree_bench.report.ratios import (
    fairness,
    geometric_means,
    identical_variants,
    ranking_of,
    ratios_of,
)
from iree_bench.report.units import format_ms, format_rate, format_spread
from iree_bench.results.runs import CaseResult, Percentiles, Results
from iree_bench.text import count, format_bytes, indent, listed, some_of, tally

UNFINISHED = "This run did not finish. Complete it with: iree-bench run --resume"
_TOP_DISPATCHES = 5
_IDS_SHOWN = 3
_INPUTS_SHOWN = 3
_WIDE = 142

_Columns = dict[str, Callable[[CaseResult], str]]


def _error(case: CaseResult) -> str:
    check = case.verification
    if check is None or check.unchecked:
        return "unchecked"
    if check.is_wrong:
        return "WRONG"
    error = check.largest_error if check.relative_error is None else check.relative_error
    return "checked" if error is None else f"{error:.2g}"


def _noise(case: CaseResult) -> str:
    noise = case.verification.noise if case.verification else None
    return "" if noise is None else f"{noise:.2g}"


def _time(milliseconds: float | None) -> str:
    return format_ms(milliseconds) if milliseconds else ""


_COLUMNS: _Columns = {
    "Median": lambda case: format_ms(case.median_ms) + ("*" if case.timed == "process" else ""),
    "Spread": lambda case: format_spread(case.samples_ms),
    "Memory": lambda case: format_bytes(case.peak_memory_bytes) if case.peak_memory_bytes else "",
    "Error": _error,
    "Noise": _noise,
}
_DEPLOYMENT_COLUMNS: _Columns = {
    "p50": lambda case: _time((case.latency_ms or Percentiles()).p50),
    "p90": lambda case: _time((case.latency_ms or Percentiles()).p90),
    "p99": lambda case: _time((case.latency_ms or Percentiles()).p99),
    "Start-up": lambda case: _time(case.startup_ms),
    "Compile": lambda case: _time(case.compile_ms),
    "Throughput": lambda case: (
        format_rate(case.per_second, case.throughput.unit)
        if case.per_second and case.throughput
        else ""
    ),
}


def print_run(results: Results, console: Console) -> None:
    measured = [case for case in results.cases if case.samples_ms]
    console.print(f"Machine: {results.machine}", soft_wrap=True)
    for table in _tables(measured, console):
        console.print(table)
    if any(case.timed == "process" for case in measured):
        console.print("* The whole process: this tool does not time the function by itself.")
    for paragraph in _ratios(measured):
        console.print(paragraph, soft_wrap=True)
    for case in measured:
        if case.verification and case.verification.scores:
            scores = (f"{name}: {score:.5g}" for name, score in case.verification.scores.items())
            console.print(f"\nChecks of {case.id}:", *map(indent, scores), sep="\n", soft_wrap=True)
        if case.dispatches_ms:
            console.print(_dispatches(case), soft_wrap=True)

    caveats: dict[str, list[str]] = {}
    for case in measured:
        for text in case.caveats.values():
            caveats.setdefault(text, []).append(case.id)
    for text, ids in caveats.items():
        console.print(f"\nNote: {text}\n{listed(ids, _IDS_SHOWN)}", soft_wrap=True)

    skipped: dict[str, list[str]] = {}
    for case in results.cases:
        if case.status == "skipped":
            skipped.setdefault(case.reason, []).append(case.id)
    for reason, ids in skipped.items():
        some = listed(ids, _IDS_SHOWN)
        console.print(f"\n{count(len(ids), 'case')} skipped: {reason}\n{some}", soft_wrap=True)
    for case in results.cases:
        if case.status in ("failed", "timeout"):
            heading = Text(f"\n{case.status.upper()} {case.id}", style="bold red")
            console.print(heading, indent(case.reason), sep="\n", soft_wrap=True)
    console.print(f"\n{tally_of_statuses(results)}")
    if not results.complete:
        console.print(UNFINISHED)


def tally_of_statuses(results: Results) -> str:
    statuses = tally(Counter(sorted(case.status for case in results.cases)))
    blind = sum(case.status == "ok" and _error(case) == "unchecked" for case in results.cases)
    return f"{statuses} ({blind:,} unchecked)" if blind else statuses


def _tables(cases: list[CaseResult], console: Console) -> list[Table]:
    """One table, or two where a terminal is too narrow. A column with no figure is left out."""
    groups = [
        {heading: cell for heading, cell in columns.items() if any(map(cell, cases))}
        for columns in (_COLUMNS, _DEPLOYMENT_COLUMNS)
    ]
    if console.width >= _WIDE:
        groups = [groups[0] | groups[1]]
    return [_table(cases, columns, console.is_terminal) for columns in groups if columns]


def _table(cases: list[CaseResult], columns: _Columns, is_narrow: bool) -> Table:
    table = Table(box=None, pad_edge=False, collapse_padding=True, header_style="bold")
    table.add_column("Case", overflow="fold")
    for heading in columns:
        table.add_column(heading, justify="right", no_wrap=True)
    suite = None
    for case in cases:
        folder, name = case.label.suite, case.label.setting
        if (folder, case.inputs) != suite:
            suite = folder, case.inputs
            inputs = f" ({some_of(case.inputs, _INPUTS_SHOWN)})" if case.inputs else ""
            table.add_row(Text.assemble((folder, "bold"), inputs))
        table.add_row(
            Text(" " + name.removeprefix("iree-").replace("__", " ") if is_narrow else f"  {name}"),
            *(Text(cell(case)) for cell in columns.values()),
        )
    return table


def _ratios(cases: list[CaseResult]) -> list[str]:
    """Paragraphs on how the cases compare with their baselines and plain cases."""
    same = identical_variants(cases)
    texts = {
        case.id: list(
            filter(None, [*ratios_of(case, is_identical=case.id in same), ranking_of(case)])
        )
        for case in cases
    }
    lines = [[case_id, *map(indent, own)] for case_id, own in texts.items() if own]
    paragraphs = ["\n".join(line for of_case in lines for line in of_case)]
    # Without variants, the lines above already say who is fastest.
    paragraphs.append(
        "\n".join(
            f"For {each.best.label.suite}/{each.setting}, {each.text}."
            for each in placings_of(cases)
            if each.has_variants
        )
    )
    if means := geometric_means(cases):
        paragraphs.append("Geometric means:\n" + indent("\n".join(means)))
    paragraphs.append("\n".join(fairness(cases)))
    return [f"\n{paragraph}" for paragraph in paragraphs if paragraph]


def _dispatches(case: CaseResult) -> str:
    slowest = sorted(case.dispatches_ms.items(), key=lambda item: -item[1])[:_TOP_DISPATCHES]
    lines = [f"  {format_ms(time):>9}  {name}" for name, time in slowest]
    return "\n".join([f"\nSlowest dispatches of {case.id}:", *lines])
