"""`iree-bench cache`."""

from collections import defaultdict
from pathlib import Path

import click

from iree_bench.cli.common import PATH, filter_option
from iree_bench.steps.cache.local import LocalCache
from iree_bench.steps.compile.history import REASONS_FILE
from iree_bench.stored import read_optional
from iree_bench.suite import settings
from iree_bench.suite.plan import read_plan
from iree_bench.text import count, format_bytes
from iree_bench.tree.reader import matching_ids

_build_argument = click.argument("build_dir", metavar="[BUILD]", type=PATH, required=False)


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Show or prune the local cache, or ask why a module was compiled again.

    With a build directory, these commands use the cache that it was configured with.
    """
    if context.invoked_subcommand is None:
        context.invoke(stats)


@cache.command()
@_build_argument
def stats(build_dir: Path | None) -> None:
    """Show what the cache holds."""
    local = _open(build_dir)
    sizes = defaultdict(list)
    for entry in local.stored_entries():
        sizes[entry.kind].append(entry.size)
    total = sum(map(sum, sizes.values()))
    click.echo(f"{local.root}: {format_bytes(total)} of {format_bytes(local.limit)}")
    for kind, of_kind in sorted(sizes.items()):
        entries = count(len(of_kind), "entry", "entries")
        click.echo(f"  {kind:<12}{entries:>16}{format_bytes(sum(of_kind)):>12}")


@cache.command()
@_build_argument
@click.option("--max-size", metavar="SIZE", help="Such as 2GB; 0 empties it. [default: its limit]")
def prune(build_dir: Path | None, max_size: str | None) -> None:
    """Evict the entries that were used longest ago. It is safe during a build."""
    local = _open(build_dir)
    size = local.limit if max_size is None else settings.size_in_bytes("--max-size", max_size)
    evicted = local.prune(size)
    freed = format_bytes(sum(entry.size for entry in evicted))
    click.echo(f"Evicted {count(len(evicted), 'entry', 'entries')} ({freed}) from {local.root}")


@cache.command()
@click.argument("build_dir", metavar="BUILD", type=PATH)
@filter_option
def why(build_dir: Path, pattern: str | None) -> None:
    """Say why the last build that compiled anything did so, by each module's first case."""
    read_plan(build_dir)
    reasons = read_optional(build_dir / REASONS_FILE, dict[str, list[str]])
    if not reasons:
        click.echo(f"No build in {build_dir} has had to compile anything.")
        return
    for case_id in matching_ids(list(reasons), pattern):
        click.echo("\n  ".join([case_id, *reasons[case_id]]))


def _open(build_dir: Path | None) -> LocalCache:
    if build_dir:
        configured = settings.with_environment(read_plan(build_dir).settings)
        return LocalCache(configured.cache_dir, configured.cache_size)
    return LocalCache.from_environment()
