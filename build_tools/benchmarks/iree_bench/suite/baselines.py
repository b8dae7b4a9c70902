"""BASELINES: which runtimes a suite asks for, and which of IREE's cases share each one's case."""

from functools import cache

from msgspec.structs import replace

from iree_bench.errors import InputError
from iree_bench.suite.plan import Mode, Model
from iree_bench.text import did_you_mean
from iree_bench.toolchain.engines import ENGINES, GPU_DRIVER

AUTO, ALL, NONE = "auto", "all", "none"
CHOICES = (*ENGINES, AUTO, ALL, NONE)


def parse_baselines(words: list[str], driver: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(word.lower() for word in words if word))
    for name in names:
        if name not in CHOICES:
            raise InputError(
                f'BASELINES "{name}" is not a runtime.{did_you_mean(name, CHOICES)} '
                f"Use {', '.join(ENGINES)}; or auto for each model's own, all, or none."
            )
        if name in ENGINES and driver not in ENGINES[name].drivers:
            places = "the CPU or CUDA" if GPU_DRIVER in ENGINES[name].drivers else "the CPU"
            raise InputError(
                f'The baseline {name} runs on {places}, and DRIVER "{driver}" does not. Write '
                "BASELINES auto or all (--baseline), which add only those that fit."
            )
    if NONE in names and names[1:]:
        raise InputError("The baseline none stands beside others. Remove either it or them.")
    has_engine = any(driver in engine.drivers for engine in ENGINES.values())
    return names if has_engine and NONE not in names else ()


class BaselineNames:
    """A baseline's name has no driver in it, so IREE's cases of several suites can meet in one."""

    def __init__(self) -> None:
        self._claims: dict[str, tuple[tuple[object, ...], str]] = {}

    def reserve(self, place: str, mode: str, origin: str) -> None:
        """Keep baselines from the name of a case whose CONFIG is that of an engine."""
        claimed, by = self._claims.setdefault(f"{place}/{mode}".casefold(), ((), origin))
        if claimed:
            raise InputError(f"Its CONFIG is the name of a baseline of {by}. Give another CONFIG.")

    def claim(self, place: str, mode: Mode, model: Model, origin: str, gpu: str = "") -> Mode:
        """`place` is the rest of the baseline's id. Return `mode` with its baseline's mode."""
        names = [mode.name]
        if not any(part.endswith("-thread") for part in mode.name.split(",")):
            names.append(f"{mode.threads or 'all'}-thread,{mode.name}")
        for name in names:
            key, work = f"{place}/{name}", ((*_what_is_run(model), gpu), mode.threads)
            # The id as it is spelt counts too, since a file system may ignore letter case.
            claimed, by = self._claims.setdefault(key.casefold(), ((key, *work), origin))
            if claimed == (key, *work):
                return replace(mode, of_baseline=name)
            if not claimed:
                raise InputError(f"The CONFIG of {by} is a baseline's name. Give it another.")
            if claimed[:2] != (key, work[0]):
                break
        raise InputError(
            f'Its baseline for the mode "{mode.name}" would have the same name as that of {by}, '
            "but another model, other inputs, other threads or another GPU. Give one of them other "
            "TAGS or BENCHMARK_MODES."
        )


@cache
def _what_is_run(model: Model) -> tuple[object, ...]:
    is_seeded = model.verify and not model.expected_outputs
    return model.source, model.script_arguments, model.entry_function, model.inputs, is_seeded
