"""The facts of each case of a suite, for the manifest."""

from collections.abc import Iterator, Sequence

from iree_bench.suite.plan import Mode, Suite
from iree_bench.toolchain.backends import CPU_DRIVERS, driver_of
from iree_bench.tree.manifest import CaseFacts
from iree_bench.tree.names import case_folder


def iree_facts(
    suite: Suite,
    inputs: tuple[str, ...] = (),
    engines: Sequence[str] = (),
    unlike: tuple[str, ...] = (),
) -> Iterator[tuple[str, CaseFacts]]:
    """The id and the facts of each of IREE's cases. `engines` are those of their baselines."""
    for case_id, mode in zip(suite.case_ids, suite.modes, strict=True):
        first, *more = [baseline_id(suite, mode, engine) for engine in engines] or [""]
        facts = CaseFacts(
            suite.folder,
            suite.architecture,
            mode.name,
            variant=suite.variant,
            threads=mode.threads,
            inputs=inputs,
            throughput=suite.throughput,
            plain=_id(suite, suite.config, mode.name) if suite.variant else "",
            baseline=first,
            more_baselines=tuple(more),
            unlike_baselines=unlike,
        )
        yield case_id, facts


def baseline_id(suite: Suite, mode: Mode, engine: str) -> str:
    return _id(suite, engine, mode.of_baseline)


def baseline_facts(suite: Suite, mode: Mode, engine: str, inputs: tuple[str, ...]) -> CaseFacts:
    return CaseFacts(
        suite.folder,
        suite.architecture,
        mode.of_baseline,
        engine,
        threads=mode.threads,
        inputs=inputs,
        throughput=suite.throughput,
        on_gpu=driver_of(suite.device) not in CPU_DRIVERS,
    )


def _id(suite: Suite, config: str, mode: str) -> str:
    return f"{suite.category}/{suite.folder}/{case_folder(config, suite.architecture, mode)}"
