"""From the calls of the rule to a plan, with every check that needs no model."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypeVar

from iree_bench.errors import InputError
from iree_bench.files import bytes_digest
from iree_bench.suite import legacy, sources, targets
from iree_bench.suite.arguments import Fields, RuleCall, parse_suite_arguments
from iree_bench.suite.baselines import BaselineNames, parse_baselines
from iree_bench.suite.models import NamedModel, comma_list, name_of, one, parse_model
from iree_bench.suite.plan import ALL_TARGET, Mode, Model, Module, Plan, Settings, Suite
from iree_bench.suite.variants import parse_variants
from iree_bench.text import did_you_mean, parse_amount, shorten
from iree_bench.toolchain.backends import CPU_DRIVERS, driver_of
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.engines import ENGINES
from iree_bench.toolchain.tools import BENCHMARK_TOOL
from iree_bench.tree import names
from iree_bench.tree.flagfile import check_runtime_flag, file_named_by, flag_values, threads_of
from iree_bench.tree.manifest import DATA_FOLDER, MODULE_FOLDER
from iree_bench.urls import redact

DEFAULT_MODE = "full-inference"
DEFAULT_TIMEOUT_S = 900.0
MAX_CASES = 1_000_000

K = TypeVar("K")


class Planner:
    def __init__(self, settings: Settings, compiler: Compiler, source_dir: Path) -> None:
        self.translator = legacy.Translator(compiler)
        self._settings = settings
        self._compiler = compiler
        self._source_dir = source_dir
        self._models: dict[Model, int] = {}
        self._modules: dict[Module, int] = {}
        self._suites: list[Suite] = []
        self._origin_by_id: dict[str, str] = {}
        self._baseline_names = BaselineNames()
        self._groups: dict[str, None] = {}
        self._names: dict[str, None] = {}
        # Large suites repeat the same few targets and files many times over.
        self._resolved_targets: dict[tuple[str, ...], targets.Target] = {}
        self._calls_by_file: dict[Path, tuple[str, int]] = {}

    def plan(self) -> Plan:
        return Plan(
            str(self._source_dir),
            self._settings,
            list(self._models),
            list(self._modules),
            self._suites,
        )

    def cmake_targets(self) -> list[str]:
        """Those of the groups, and then those of the models."""
        return list(dict.fromkeys(_cmake_target(n) for n in (*self._groups, *self._names) if n))

    def add(self, call: RuleCall, *, names_only: bool = False) -> None:
        """With `names_only`, the compiler is not asked, and the plan gains no suite."""
        shown, number = self._calls_by_file.get(call.file) or (self._shown(call.file), 0)
        self._calls_by_file[call.file] = shown, number + 1
        place = f"{shown}, suite {number + 1}"
        origin = ""
        try:
            fields, records = parse_suite_arguments(call.arguments)
            records += legacy.records_from_lists(fields)
            if not records:
                raise InputError("MODULES is missing or empty. List the models' files or records.")
            models, import_flags = [], fields.get("IMPORT_FLAGS", [])
            for record in records:
                origin = f"{place} (of {redact(name_of(record)) or 'a model without a name'})"
                models.append((origin, parse_model(record, call.folder, import_flags)))
            self._groups[one(fields, "GROUP_NAME")] = None
            self._names.update((named.name, None) for _, named in models)
            if not names_only:
                self._add_suites(fields, models, call.folder)
        except InputError as error:
            origin = origin or place + _first_model_in(call.arguments)
            raise InputError(f"{origin}: {error}") from error

    def _shown(self, file: Path) -> str:
        inside = file.is_relative_to(self._source_dir)
        return os.path.relpath(file, self._source_dir) if inside else str(file)

    def _target(self, fields: Fields, folder: Path, more_flags: list[str]) -> targets.Target:
        flags = [*fields.get("TRANSLATION_FLAGS", []), *fields.get("COMPILATION_FLAGS", [])]
        name, architecture = one(fields, "TARGET_BACKEND"), one(fields, "TARGET_ARCHITECTURE")
        flags += [*self._settings.compile_flags, *more_flags]
        key = (name, architecture, str(folder), *flags)
        if key not in self._resolved_targets:
            backend = targets.find_backend(self.translator.backend(name), self._compiler)
            flags = self.translator.compile_flags(flags)
            expanded = self.translator.expand_response_files(flags, folder)
            target = targets.resolve_target(backend, flags, architecture, expanded)
            self._resolved_targets[key] = target
        return self._resolved_targets[key]

    def _variant_flags(self, fields: Fields, folder: Path) -> dict[str, tuple[str, ...]]:
        """All the compile flags of each variant."""
        variants = {}
        for name, flags in parse_variants(fields.get("VARIANTS", [])).items():
            try:
                variants[name] = self._target(fields, folder, flags).flags
            except InputError as error:
                raise InputError(f'In the variant "{name}": {error}') from error
        return variants

    def _add_suites(
        self, fields: Fields, models: list[tuple[str, NamedModel]], folder: Path
    ) -> None:
        target = self._target(fields, folder, [])
        flag_sets = {"": target.flags, **self._variant_flags(fields, folder)}
        typed_driver = one(fields, "DRIVER")
        driver = targets.choose_driver(target.backend, self.translator.driver(typed_driver))
        flags = self.translator.runtime_flags(_one_by_one(fields.get("RUNTIME_FLAGS", [])))
        device, runtime_flags = _take_device(driver, _resolve_runtime_flags(flags, folder))
        config = one(fields, "CONFIG") or f"iree-{typed_driver or driver}"
        names.check_name("CONFIG", config)
        architecture = names.check_name("TARGET_ARCHITECTURE", target.architecture)
        modes = tuple(
            Mode(name, threads_of(device, name.split(","), runtime_flags))
            for name in _mode_names(fields)
        )
        baselines = parse_baselines(fields.get("BASELINES", []), driver)
        tool = names.check_name("BENCHMARK_TOOL", one(fields, "BENCHMARK_TOOL") or BENCHMARK_TOOL)
        group = one(fields, "GROUP_NAME")
        timeout_s = _timeout(fields)
        expected_failures = _expected_failures(fields, [n.name for _, n in models], flag_sets)

        for origin, named in models:
            if named.folder in (MODULE_FOLDER, DATA_FOLDER):
                raise InputError(f'The tree uses the folder "{named.folder}". Give another NAME.')
            category = one(fields, "CATEGORY") or named.category or folder.name.lstrip(".")
            place, own_modes = f"{category}/{named.folder}/{architecture}", modes
            if baselines:
                claim, gpu = self._baseline_names.claim, "" if driver in CPU_DRIVERS else device
                own_modes = tuple(claim(place, mode, named.model, origin, gpu) for mode in modes)
            for mode in modes if config.lower() in ENGINES else ():
                self._baseline_names.reserve(place, mode.name, origin)
            for variant, compile_flags in flag_sets.items():
                excuse = expected_failures.get(f"{named.name},{variant}")
                module = Module(
                    model=_index(self._models, named.model),
                    backend=target.backend.name,
                    flags=compile_flags,
                    folder=str(folder),
                    timeout_s=timeout_s,
                    expected_failure=excuse or expected_failures.get(named.name, ""),
                    dependencies=tuple(fields.get("COMPILE_DEPENDS", [])),
                )
                suite = Suite(
                    origin=origin,
                    module=_index(self._modules, module),
                    name=named.name,
                    category=names.check_name("CATEGORY", category),
                    folder=named.folder,
                    cases=tuple(
                        names.case_folder(config, architecture, m.name, variant) for m in modes
                    ),
                    target_label=f"{target.backend.name} {architecture}",
                    group=group,
                    device=device,
                    tool=tool,
                    runtime_flags=runtime_flags,
                    targets=tuple(_cmake_target(name) for name in (named.name, group) if name),
                    config=config,
                    architecture=architecture,
                    modes=own_modes,
                    variant=variant,
                    inherits_xfail=bool(variant and module.expected_failure and not excuse),
                    baselines=baselines,
                    throughput=named.throughput,
                )
                self._claim_ids(suite)
                self._suites.append(suite)

    def _claim_ids(self, suite: Suite) -> None:
        for case_id in suite.case_ids:
            # Folded, because a tree may be copied to a file system that ignores letter case.
            folded = case_id.casefold()
            if folded in self._origin_by_id:
                raise InputError(
                    f"The case {case_id} is also made by {self._origin_by_id[folded]}. "
                    "Give one of them other TAGS, BENCHMARK_MODES or CONFIG."
                )
            self._origin_by_id[folded] = suite.origin
        if len(self._origin_by_id) > MAX_CASES:
            raise InputError(f"There are over {MAX_CASES:,} cases, the limit. Split the project.")


def _index(indexes: dict[K, int], item: K) -> int:
    return indexes.setdefault(item, len(indexes))


def _first_model_in(arguments: list[str]) -> str:
    """A name for a suite whose arguments may not parse."""
    words = ";".join(arguments).split(";")
    for keyword in ("NAME", "MODULE_NAMES", "SOURCE", "MODULES"):
        if keyword in words[:-1] and (value := words[words.index(keyword) + 1]):
            return f" (of {shorten(sources.stem_of(redact(value).rpartition('/')[2]), 60)})"
    return ""


@cache
def _cmake_target(name: str) -> str:
    """A target's name allows few characters. A digest keeps the others' names distinct."""
    plain = re.sub(r"[^A-Za-z0-9_.+-]", "_", name)
    suffix = "" if plain == name.replace(" ", "_") else "-" + bytes_digest(name.encode())[:6]
    return f"{ALL_TARGET}-{plain}{suffix}"


def _mode_names(fields: Fields) -> list[str]:
    modes = [*fields.get("BENCHMARK_MODES", []), *fields.get("BENCHMARK_MODE", [])]
    tidy = [names.check_name("BENCHMARK_MODES", ",".join(comma_list(mode))) for mode in modes]
    return tidy or [DEFAULT_MODE]


def _one_by_one(flags: list[str]) -> list[str]:
    """Split "--a=1 --b". As one line of a flagfile, all but the first would be ignored."""
    return [flag for text in flags for flag in re.split(r" +(?=--[a-z])", text)]


def _resolve_runtime_flags(flags: list[str], folder: Path) -> list[str]:
    """Check the flags, and make the paths of the files that they name absolute."""
    resolved = []
    for flag in flags:
        check_runtime_flag(flag)
        if flag_values([flag], "function") or flag_values([flag], "input"):
            raise InputError(
                f"RUNTIME_FLAGS holds {flag}. Give the model's record ENTRY_FUNCTION and "
                "FUNCTION_INPUTS instead."
            )
        if file := file_named_by(flag):
            flag = flag.removesuffix(file) + sources.resolve_file("RUNTIME_FLAGS", file, folder)
        resolved.append(flag)
    return resolved


def _take_device(driver: str, flags: list[str]) -> tuple[str, tuple[str, ...]]:
    """A second --device would add a device. The first among the flags picks the driver's one."""
    devices = flag_values(flags, "device")
    if not devices:
        return driver, tuple(flags)
    if driver_of(devices[0]) != driver:
        raise InputError(f'--device={devices[0]} contradicts DRIVER "{driver}". Correct one.')
    others = list(flags)
    others.remove(f"--device={devices[0]}")
    return devices[0], tuple(others)


def _timeout(fields: Fields) -> float:
    text = one(fields, "TIMEOUT")
    seconds = parse_amount(text) if text else DEFAULT_TIMEOUT_S
    if not seconds or seconds > 7 * 86400:
        raise InputError(f'TIMEOUT "{text}" is not a number of seconds. Write it as TIMEOUT 600.')
    return seconds


def _expected_failures(
    fields: Fields, models: list[str], variants: Iterable[str]
) -> dict[str, str]:
    """The reasons, by a model's name or, for one of its variants, by `Name,variant`."""
    words = fields.get("XFAIL", [])
    model_names = models + [f"{name},{v}" for v in variants if v and words for name in models]
    for name in words[::2]:
        if name not in model_names:
            raise InputError(
                f'XFAIL names "{name}", which is no model of this suite.'
                f'{did_you_mean(name, model_names)} Write XFAIL Name "reason" Other "reason".'
            )
    reasons = words[1::2]
    if len(words) % 2 or not all(reasons) or set(reasons) & set(model_names):
        raise InputError('XFAIL needs a reason after each name: XFAIL Name "reason".')
    return dict(zip(words[::2], reasons, strict=True))
