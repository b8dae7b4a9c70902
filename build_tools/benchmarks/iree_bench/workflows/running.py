"""Running the cases of a tree."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.devices.station import Station
from iree_bench.errors import InputError
from iree_bench.run.groups import groups_of
from iree_bench.run.provenance import commit_of, runtime_for
from iree_bench.run.runner import Run, RunOptions
from iree_bench.text import count, listed
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree, matching_ids

_MOST_LISTED = 10


@contextmanager
def open_station(
    tree: Tree | None, choice: DeviceChoice, tool_dir: Path | None
) -> Iterator[Station]:
    runtime = runtime_for(tree, tool_dir)
    with connect(choice, runtime) as device:
        yield Station(device, runtime)


@contextmanager
def open_run(
    tree: Tree,
    options: RunOptions,
    output: Path | None,
    choice: DeviceChoice,
    tool_dir: Path | None = None,
    commit: str | None = None,
) -> Iterator[Run]:
    """Connect to the device. Then `select` the cases, and `measure_all`."""
    with open_station(tree, choice, tool_dir) as station:
        yield Run(tree, station, options, output, commit or commit_of(tree))


def chosen_records(tree: Tree, pattern: str | None, shard: str | None) -> list[CaseRecord]:
    if not tree.cases:
        raise InputError(f"{tree.root} holds no cases. Declare a suite, and build it.")
    ids = sorted(matching_ids([*tree.by_id, *sorted(tree.not_built)], pattern))
    if not (chosen := [tree.by_id[case_id] for case_id in ids if case_id in tree.by_id]):
        raise InputError(f"{ids[0]} is declared, but not built yet. Build its target first.")
    return _shard_of(chosen, shard) if shard else chosen


def choose_case(trees: Sequence[Tree], pattern: str | None, command: str) -> str:
    """The one case of IREE's that the pattern matches."""
    records = {record.id: record for tree in trees for record in tree.cases}
    matches = matching_ids(sorted(records), pattern)
    own = [i for i in matches if not records[i].is_baseline]
    if not own:
        raise InputError(f"A baseline has no dispatches to {command}. Give the id of an IREE case.")
    if own[1:]:
        subject = f'"{pattern}" matches' if pattern else "There are"
        raise InputError(
            f"{subject} {count(len(own), 'case')}, and {command} takes one. Give --filter a whole "
            f"id:\n{listed(own, _MOST_LISTED)}"
        )
    return own[0]


def _shard_of(records: list[CaseRecord], shard: str) -> list[CaseRecord]:
    """Cases that are timed against each other stay together, and count as one."""
    match = re.fullmatch(r"([1-9][0-9]*)/([1-9][0-9]*)", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f'--shard "{shard}" is not a shard. The first of four is 1/4.')
    group_by_id = groups_of(records)
    groups = [group_by_id[record.id] for record in records]
    ours = set(sorted(set(groups))[int(match[1]) - 1 :: int(match[2])])
    return [record for record, group in zip(records, groups, strict=True) if group in ours]
