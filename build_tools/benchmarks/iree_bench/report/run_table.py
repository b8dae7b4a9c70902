"""One run, for the terminal."""

from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from iree_bench.report.units import format_ms, format_spread
from iree_bench.results.runs import CaseResult, Results
from iree_bench.text import count, format_bytes, indent

_TOP_DISPATCHES = 5
_IDS_SHOWN = 3


def print_run(results: Results, console: Console) -> None:
    measured = [case for case in results.cases if case.status == "ok"]
    console.print(f"Machine: {results.machine}", soft_wrap=True)
    if measured:
        console.print(_table(measured, console.is_terminal))
    if any(case.timed == "process" for case in measured):
        console.print("* The whole process: this tool does not time the function by itself.")
    for case in measured:
        if case.dispatches_ms:
            console.print(_dispatches(case), soft_wrap=True)

    caveats: dict[str, list[str]] = {}
    for case in measured:
        for text in case.caveats.values():
            caveats.setdefault(text, []).append(case.id)
    for text, ids in caveats.items():
        console.print(f"\nNote: {text}\n{_some_ids(ids)}", soft_wrap=True)

    skipped: dict[str, list[str]] = {}
    for case in results.cases:
        if case.status == "skipped":
            skipped.setdefault(case.reason, []).append(case.id)
    for reason, ids in skipped.items():
        listed = _some_ids(ids)
        console.print(f"\n{count(len(ids), 'case')} skipped: {reason}\n{listed}", soft_wrap=True)
    for case in results.cases:
        if case.status in ("failed", "timeout"):
            heading = Text(f"\n{case.status.upper()} {case.id}", style="bold red")
            console.print(heading, indent(case.reason), sep="\n", soft_wrap=True)
    statuses = Counter(case.status for case in results.cases)
    console.print("\n" + ", ".join(f"{n:,} {status}" for status, n in sorted(statuses.items())))


def _some_ids(ids: list[str]) -> str:
    more = [f"and {len(ids) - _IDS_SHOWN:,} more"] if ids[_IDS_SHOWN:] else []
    return indent("\n".join(ids[:_IDS_SHOWN] + more))


def _table(cases: list[CaseResult], is_narrow: bool) -> Table:
    table = Table(box=None, pad_edge=False, collapse_padding=True, header_style="bold")
    table.add_column("Case", overflow="fold")
    for heading in ("Median", "Spread", "Memory", "Error"):
        table.add_column(heading, justify="right", no_wrap=True)
    suite = None
    for case in cases:
        folder, _, name = case.id.rpartition("/")
        if folder != suite:
            suite = folder
            table.add_row(Text(folder, style="bold"))
        error = case.verification.largest_error if case.verification else None
        table.add_row(
            Text(" " + name.removeprefix("iree-").replace("__", " ") if is_narrow else f"  {name}"),
            format_ms(case.median_ms) + "*" * (case.timed == "process"),
            format_spread(case.samples_ms),
            format_bytes(case.peak_memory_bytes) if case.peak_memory_bytes else "",
            "unchecked" if error is None else f"{error:.2g}",
        )
    return table


def _dispatches(case: CaseResult) -> str:
    slowest = sorted(case.dispatches_ms.items(), key=lambda item: -item[1])[:_TOP_DISPATCHES]
    lines = [f"  {format_ms(time):>9}  {name}" for name, time in slowest]
    return "\n".join([f"\nSlowest dispatches of {case.id}:", *lines])
