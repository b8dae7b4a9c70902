"""`iree-bench report`."""

from collections import Counter
from pathlib import Path

import click

from iree_bench import stored
from iree_bench.cli.common import PATH, console
from iree_bench.compare.comparison import read_comparison
from iree_bench.compare.trend import build_trend
from iree_bench.errors import InputError
from iree_bench.files import check_writable, write_atomically
from iree_bench.report import html
from iree_bench.report.comparison_text import headline
from iree_bench.results.runs import read_results


@click.command()
@click.argument("results", nargs=-1, required=True, type=PATH)
@click.option("--html", "page_file", required=True, type=PATH, help="The page to write.")
def report(results: tuple[Path, ...], page_file: Path) -> None:
    """Draw one run, the trend over many, or a comparison file, as a self-contained page."""
    # A file that is named twice would pass for two runs without any noise.
    inputs = {path.resolve(): path for path in results}
    if page_file.resolve() in inputs:
        raise InputError(f"{page_file} is one of the inputs. Write the report somewhere else.")
    if page_file.suffix.lower() == ".json":
        # As in `report --html runs/*.json`, where the first run would be lost.
        raise InputError(f"{page_file} is named like a results file. Give --html a page's name.")
    check_writable(page_file)
    paths = list(inputs.values())
    page, summary = _draw_trend(paths) if paths[1:] else _draw_file(paths[0])
    write_atomically(page_file, page)
    console().print(*summary, f"Wrote {page_file}", sep="\n", soft_wrap=True)


def _draw_file(path: Path) -> tuple[str, list[str]]:
    if {"base", "new"} <= stored.read_json(path, "a results file").keys():
        comparison = read_comparison(path)
        return html.render_comparison_page(comparison), [headline(comparison)]
    run = read_results(path)
    statuses = sorted(Counter(case.status for case in run.cases).items())
    counts = ", ".join(f"{number:,} {status}" for status, number in statuses)
    return html.render_run_page(str(path), run), [f"One run: {counts or 'no case'}"]


def _draw_trend(paths: list[Path]) -> tuple[str, list[str]]:
    trend = build_trend({str(path): read_results(path) for path in paths})
    return html.render_trend_page(trend), [html.trend_headline(trend), *trend.notes]
