"""`iree-bench report`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from iree_bench.cli.common import OUTPUT, PATH, console
from iree_bench.errors import InputError
from iree_bench.files import write_atomically
from iree_bench.report.csv_tables import runs_as_csv
from iree_bench.report.exports import Figure, as_bencher, as_github_benchmark
from iree_bench.results.earlier import check_report_files
from iree_bench.results.runs import read_results
from iree_bench.workflows.arguments import results_file_at
from iree_bench.workflows.tracking.history import History, is_history

Form = Callable[[list[Figure]], bytes]


@click.command()
@click.argument("results", nargs=-1, required=True, type=PATH)
@click.option("--html", "html", type=OUTPUT, help="Write a self-contained page.")
@click.option("--csv", "csv", type=OUTPUT, help="Write a row for each case.")
@click.option("--bencher", type=OUTPUT, help="Write one run in Bencher Metric Format.")
@click.option(
    "--bencher-version",
    type=click.IntRange(0, 1),
    default=0,
    show_default=True,
    help="That of your Bencher project. New ones have 1.",
)
@click.option("--github-benchmark", type=OUTPUT, help="Write one run for github-action-benchmark.")
def report(
    results: tuple[Path, ...],
    html: Path | None,
    csv: Path | None,
    bencher: Path | None,
    bencher_version: int,
    github_benchmark: Path | None,
) -> None:
    """Show the JSON of any command, a history, or the trend over many runs.

    By default it prints them. A TREE stands for its results.json.
    """
    named = (path if is_history(path) else results_file_at(path) for path in results)
    # A file that is named twice would pass for two runs without any noise.
    inputs = {path.resolve(): path for path in named}
    paths, outputs = list(inputs.values()), [html, csv, bencher, github_benchmark]
    for folder in filter(is_history, paths):
        if paths[1:]:
            raise InputError(f"{folder} is a history. Report it by itself.")
        History(folder).check_outputs(outputs)
    if paths[1:] and (bencher or github_benchmark):
        raise InputError("An export holds one run. Give one file; `merge` joins a run's shards.")
    _check_names({"--html": html, "--csv": csv}, set(inputs))
    check_report_files(outputs, inputs)
    if paths[1:]:
        _report_trend(paths, html, csv)
        return
    forms: list[tuple[Path | None, Form]] = [
        (bencher, partial(as_bencher, version=bencher_version)),
        (github_benchmark, as_github_benchmark),
    ]
    _report_one(paths[0], html, csv, [(file, form) for file, form in forms if file])


def _check_names(outputs: dict[str, Path | None], inputs: set[Path]) -> None:
    for option, path in outputs.items():
        # As in `report --html runs/*.json`, where the first run would be lost.
        if path and path.suffix.lower() == ".json" and path.resolve() not in inputs:
            raise InputError(f"{path} is named like a results file. Give {option} another name.")


def _report_one(
    path: Path, html: Path | None, csv: Path | None, exports: list[tuple[Path, Form]]
) -> None:
    # It loads the views of every command. The other commands should not wait for that.
    from iree_bench.report.documents import kind_of

    kind = kind_of(path)
    document = kind.read(path)
    if csv and not kind.csv:
        raise InputError(f"{path} is from `{kind.command}`, which has no CSV. Use --html.")
    if exports:
        if not kind.export:
            raise InputError(
                f"{path} is from `{kind.command}`. Only `run` and `track` have figures to export."
            )
        figures, remarks = kind.export(document)
        if not figures:
            raise InputError(f"No case in {path} has a time, so there is nothing to export.")
        for file, form in exports:
            _write(file, form(figures), *remarks)
    if html:
        _write(html, kind.page(str(path), document), kind.headline(document))
    if csv and kind.csv:
        _write(csv, kind.csv(str(path), document))
    if not html and not csv and not exports:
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


def _write(path: Path, content: str | bytes, *summary: str) -> None:
    write_atomically(path, content)
    console().print(*summary, f"Wrote {path}", sep="\n", soft_wrap=True)
