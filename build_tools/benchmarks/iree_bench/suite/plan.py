"""The plan: what configuration hands to the build, checked and in today's spelling.

It lives in the build directory and is made again by every configure, so it has no format number.
"""

from pathlib import Path

import msgspec

from iree_bench.errors import InputError
from iree_bench.tree.manifest import STATE_FOLDER, Check, Throughput

DECLARATIONS_FILE = f"{STATE_FOLDER}/declarations"
PLAN_FILE = f"{STATE_FOLDER}/plan.msgpack"
TARGETS_FILE = f"{STATE_FOLDER}/targets.cmake"

ALL_TARGET = "iree-benchmark-suites"
IMPORT_TARGET = "iree-benchmark-import-models"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The IREE_* cache variables. URLs come without their credentials."""

    host_bin_dir: str = ""
    compile_flags: tuple[str, ...] = ()
    cache_dir: str = ""
    cache_size: str = ""
    mirror: str = ""
    remote_cache: str = ""
    remote_cache_read_only: bool = False
    remote_executor: str = ""
    # The project builds the compiler, so it may be missing or old until the build.
    builds_compiler: bool = False
    # The variables whose exported value the first configure was told to override.
    overridden: tuple[str, ...] = ()


class Source(msgspec.Struct, frozen=True):
    """A file to be had: an absolute path or a URL."""

    location: str
    sha256: str = ""
    member: str = ""
    # The member to prefer in an archive of several models, where `member` names none.
    stem: str = ""
    data_sha256: tuple[tuple[str, str], ...] = ()  # Of an ONNX model's external data, by name.


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """All that decides a model's MLIR and data. Its name and tags do not."""

    source: Source
    shown_source: str  # Without credentials, and without the path of the checkout.
    script_arguments: tuple[str, ...] = ()
    script_dependencies: tuple[str, ...] = ()
    python: str = ""  # That runs the script, if not ours.
    import_flags: tuple[str, ...] = ()
    entry_function: str = ""
    inputs: tuple[str, ...] = ()
    parameters: tuple[tuple[str, Source], ...] = ()  # Scope and archive.
    verify: bool = False
    verify_if_possible: bool = False  # VERIFY auto: a model without a framework is not checked.
    verify_if_expected: bool = False  # No VERIFY is written, so a script's outputs turn it on.
    tolerance: float = 0.0
    has_own_tolerance: bool = False  # The user wrote a number.
    checks: tuple[Check, ...] = ()
    expected_outputs: tuple[str, ...] = ()


class Module(msgspec.Struct, frozen=True, kw_only=True):
    """One model with one set of compiler flags."""

    model: int
    backend: str
    flags: tuple[str, ...]
    folder: str  # Against which the flags' relative paths resolve.
    timeout_s: float
    expected_failure: str = ""
    dependencies: tuple[str, ...] = ()  # COMPILE_DEPENDS, as typed.


class Mode(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    threads: int | None
    of_baseline: str = ""  # The mode in the name of its baseline's case.


class Suite(msgspec.Struct, frozen=True, kw_only=True, array_like=True, gc=False):
    """The cases of one model in one call of the rule, with one set of flags: one for each mode."""

    origin: str  # The file and the suite, for messages.
    module: int
    name: str
    category: str
    folder: str
    cases: tuple[str, ...]
    target_label: str
    group: str
    device: str
    tool: str
    runtime_flags: tuple[str, ...]
    targets: tuple[str, ...]
    config: str = ""
    architecture: str = ""
    modes: tuple[Mode, ...] = ()  # One for each of `cases`.
    variant: str = ""
    inherits_xfail: bool = False  # A variant of a model under XFAIL may compile, unremarked.
    baselines: tuple[str, ...] = ()  # Engines, "auto" or "all": only the build sees the format.
    throughput: Throughput | None = None

    @property
    def title(self) -> str:
        """For messages."""
        return f"{self.folder} (variant {self.variant})" if self.variant else self.folder

    @property
    def first_case_id(self) -> str:
        return f"{self.category}/{self.folder}/{self.cases[0]}"

    @property
    def case_ids(self) -> list[str]:
        return [f"{self.category}/{self.folder}/{case}" for case in self.cases]


class Plan(msgspec.Struct, frozen=True):
    source_dir: str
    settings: Settings
    models: list[Model]
    modules: list[Module]
    suites: list[Suite]


def read_plan(build_dir: Path) -> Plan:
    try:
        return msgspec.msgpack.decode((build_dir / PLAN_FILE).read_bytes(), type=Plan)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise InputError(
            f"{build_dir} has no plan that this release can read. Configure it again: "
            f"cmake {build_dir}"
        ) from error
