"""`iree-bench report`."""

from pathlib import Path

import click

from iree_bench.cli.common import OUTPUT, PATH, console
from iree_bench.errors import InputError
from iree_bench.files import write_atomically
from iree_bench.report.csv_tables import runs_as_csv
from iree_bench.results.earlier import check_report_files
from iree_bench.results.runs import read_results
from iree_bench.workflows.arguments import results_file_at


@click.command()
@click.argument("results", nargs=-1, required=True, type=PATH)
@click.option("--html", "html", type=OUTPUT, help="Write a self-contained page.")
@click.option("--csv", "csv", type=OUTPUT, help="Write a row for each case.")
def report(results: tuple[Path, ...], html: Path | None, csv: Path | None) -> None:
    """Show the JSON of any command, or the trend over many runs. By default it prints them.

    A TREE stands for its results.json.
    """
    # A file that is named twice would pass for two runs without any noise.
    inputs = {path.resolve(): path for path in map(results_file_at, results)}
    _check_outputs({"--html": html, "--csv": csv}, set(inputs))
    paths = list(inputs.values())
    if paths[1:]:
        _report_trend(paths, html, csv)
    else:
        _report_file(paths[0], html, csv)


def _check_outputs(outputs: dict[str, Path | None], inputs: set[Path]) -> None:
    for option, path in outputs.items():
        # As in `report --html runs/*.json`, where the first run would be lost.
        if path and path.suffix.lower() == ".json" and path.resolve() not in inputs:
            raise InputError(f"{path} is named like a results file. Give {option} another name.")
    check_report_files(outputs.values(), inputs)


def _report_file(path: Path, html: Path | None, csv: Path | None) -> None:
    # It loads the views of every command. The other commands should not wait for that.
    from iree_bench.report.documents import kind_of

    kind = kind_of(path)
    document = kind.read(path)
    if csv and not kind.csv:
        raise InputError(f"{path} is from `{kind.command}`, which has no CSV. Use --html.")
    if html:
        _write(html, kind.page(str(path), document), kind.headline(document))
    if csv and kind.csv:
        _write(csv, kind.csv(str(path), document))
    if not html and not csv:
        kind.print(document, console())


def _report_trend(paths: list[Path], html: Path | None, csv: Path | None) -> None:
    # A trend loads NumPy, as its views do.
    from iree_bench.compare.trend import build_trend
    from iree_bench.report.documents import RESULTS, kind_of
    from iree_bench.report.trend_page import render_trend_page
    from iree_bench.report.trend_rows import trend_headline
    from iree_bench.report.trend_text import print_trend

    runs = {}
    for path in paths:
        try:
            runs[str(path)] = read_results(path)
        except InputError:
            if (kind := kind_of(path)) is RESULTS:
                raise
            raise InputError(
                f"{path} is from `{kind.command}`, and a trend takes only the results of `run`. "
                "Report it by itself."
            ) from None
    if html:
        trend = build_trend(runs)
        _write(html, render_trend_page(trend), trend_headline(trend), *trend.notes)
    if csv:
        _write(csv, runs_as_csv(runs))
    if not html and not csv:
        print_trend(build_trend(runs), console())


def _write(path: Path, content: str, *summary: str) -> None:
    write_atomically(path, content)
    console().print(*summary, f"Wrote {path}", sep="\n", soft_wrap=True)
