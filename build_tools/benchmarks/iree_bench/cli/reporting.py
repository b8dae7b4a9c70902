"""`iree-bench report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from iree_bench import stored
from iree_bench.cli.common import OUTPUT, PATH, console
from iree_bench.compare.comparison import read_comparison
from iree_bench.errors import InputError
from iree_bench.files import write_atomically
from iree_bench.report.comparison_text import headline, render_terminal
from iree_bench.report.csv_tables import comparison_as_csv, runs_as_csv
from iree_bench.report.run_table import print_run, tally_of_statuses
from iree_bench.results.earlier import check_report_files
from iree_bench.results.runs import read_results
from iree_bench.workflows.arguments import results_file_at

if TYPE_CHECKING:
    from iree_bench.compare.trend import Trend


@click.command()
@click.argument("results", nargs=-1, required=True, type=PATH)
@click.option("--html", "html", type=OUTPUT, help="Write a self-contained page.")
@click.option("--csv", "csv", type=OUTPUT, help="Write a row for each case.")
def report(results: tuple[Path, ...], html: Path | None, csv: Path | None) -> None:
    """Show one run, the trend over many, or a comparison file. By default it prints them.

    A TREE stands for its results.json.
    """
    # A file that is named twice would pass for two runs without any noise.
    inputs = {path.resolve(): path for path in map(results_file_at, results)}
    _check_outputs({"--html": html, "--csv": csv}, set(inputs))
    paths, output = list(inputs.values()), console()
    if html:
        page, summary = _draw_trend(paths) if paths[1:] else _draw_file(paths[0])
        write_atomically(html, page)
        output.print(*summary, f"Wrote {html}", sep="\n", soft_wrap=True)
    if csv:
        write_atomically(csv, _as_csv(paths))
        output.print(f"Wrote {csv}", soft_wrap=True)
    if not html and not csv:
        _print(paths)


def _check_outputs(outputs: dict[str, Path | None], inputs: set[Path]) -> None:
    for option, path in outputs.items():
        # As in `report --html runs/*.json`, where the first run would be lost.
        if path and path.suffix.lower() == ".json" and path.resolve() not in inputs:
            raise InputError(f"{path} is named like a results file. Give {option} another name.")
    check_report_files(outputs.values(), inputs)


def _is_comparison(path: Path) -> bool:
    return {"base", "new"} <= stored.read_json(path, "a results file").keys()


def _trend_of(paths: list[Path]) -> "Trend":
    # It loads NumPy, as its views do. The other commands should not wait for that.
    from iree_bench.compare.trend import build_trend

    return build_trend({str(path): read_results(path) for path in paths})


def _print(paths: list[Path]) -> None:
    if paths[1:]:
        from iree_bench.report.trend_text import print_trend

        print_trend(_trend_of(paths), console())
    elif _is_comparison(paths[0]):
        click.echo(render_terminal(read_comparison(paths[0])), nl=False)
    else:
        print_run(read_results(paths[0]), console())


def _as_csv(paths: list[Path]) -> str:
    if not paths[1:] and _is_comparison(paths[0]):
        return comparison_as_csv(read_comparison(paths[0]))
    return runs_as_csv({str(path): read_results(path) for path in paths})


def _draw_file(path: Path) -> tuple[str, list[str]]:
    from iree_bench.report import html

    if _is_comparison(path):
        comparison = read_comparison(path)
        return html.render_comparison_page(comparison), [headline(comparison)]
    run = read_results(path)
    return html.render_run_page(str(path), run), [f"One run: {tally_of_statuses(run) or 'no case'}"]


def _draw_trend(paths: list[Path]) -> tuple[str, list[str]]:
    from iree_bench.report.html import render_trend_page
    from iree_bench.report.trend_rows import trend_headline

    trend = _trend_of(paths)
    return render_trend_page(trend), [trend_headline(trend), *trend.notes]
