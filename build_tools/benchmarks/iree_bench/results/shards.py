"""Joining the results of a run that was split over several machines."""

from pathlib import Path

import msgspec

from iree_bench.errors import InputError
from iree_bench.results.machine import differences
from iree_bench.results.runs import FORMAT, CaseResult, Results


def merge_results(parts: dict[Path, Results]) -> Results:
    (first_path, first), *_ = parts.items()
    _check_all_shards_are_there([part.shard for part in parts.values() if part.shard])
    cases: dict[str, CaseResult] = {}
    for path, part in parts.items():
        unlike = differences(first.machine, part.machine)
        if first.commit != part.commit:
            unlike.append(f"commit: {first.commit} and {part.commit}")
        if unlike:
            raise InputError(
                f"{first_path} and {path} are not shards of one run ({'; '.join(unlike)}). "
                "Use `iree-bench compare` or `iree-bench report` on them instead."
            )
        for case in part.cases:
            earlier = cases.get(case.id)
            if earlier and "skipped" not in (earlier.status, case.status):
                raise InputError(f"{case.id} is in {path} and in another shard. Leave one out.")
            if not earlier or earlier.status == "skipped":
                cases[case.id] = case
    return msgspec.structs.replace(
        first,
        format=FORMAT,
        shard="",
        machine=max((part.machine for part in parts.values()), key=lambda m: len(m.gpus)),
        complete=all(part.complete for part in parts.values()),
        cases=sorted(cases.values(), key=lambda case: case.id),
    )


def _check_all_shards_are_there(shards: list[str]) -> None:
    for total in {shard.partition("/")[2] for shard in shards}:
        wanted = (f"{n}/{total}" for n in range(1, int(total) + 1)) if total.isdecimal() else ()
        if missing := next((shard for shard in wanted if shard not in shards), None):
            raise InputError(
                f"Shard {missing} is missing, and its cases would pass for removed ones. Give "
                "the files of all the shards."
            )
