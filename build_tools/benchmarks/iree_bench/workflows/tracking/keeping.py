"""Keeping a case with its runtime in a history's blobs, and making it runnable again."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from iree_bench.compare.alerts import NotComparedError
from iree_bench.devices.station import Station
from iree_bench.digests import current_digest
from iree_bench.files import bytes_digest, link_or_copy, remove, stays_inside
from iree_bench.results.history import KeptBuild
from iree_bench.timing.cases import Case, load_case
from iree_bench.timing.compiles import recipe_of
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.cpu import host_cpu_identity
from iree_bench.toolchain.programs import linked_libraries
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUN_TOOL, find_in
from iree_bench.tree.flagfile import FLAGFILE, TOOL_FILE, file_named_by
from iree_bench.tree.manifest import TREE_FOLDER, BuildTools, CaseRecord, ModuleRecord
from iree_bench.tree.reader import Tree
from iree_bench.workflows.tracking.history import History, Source

ACCEPT = "To anchor it anew, give --accept."
_FOR_HOST = re.compile(r"=(host|native)$")


class _Programs(msgspec.Struct, frozen=True):
    main: str
    files: dict[str, str]  # Digests by path. Libraries lie as they did, so that they are found.


class _Description(msgspec.Struct, frozen=True, kw_only=True):
    record: CaseRecord
    module: ModuleRecord | None
    tool: str
    flags: list[str]
    files: dict[str, str]  # Digests by path in a build directory.
    runtime: _Programs
    host_cpu: str
    compiler: _Programs | None = None
    compiler_digest: str = ""


def digest_of(*facts: object) -> str:
    return bytes_digest(msgspec.json.encode(facts))[:16]


class Keeper:
    """It only lists what to keep. Nothing is copied before the run is added."""

    def __init__(self, runtime: Runtime, run: str) -> None:
        self._runtime, self._run = runtime, run
        self._programs: dict[Path, _Programs] = {}
        self._sources: dict[str, Source] = {}
        self._parts: dict[str, list[str]] = {}  # By the digest of a description.

    def blobs_of(self, builds: Iterable[KeptBuild]) -> dict[str, Source]:
        """Those that this run has kept. A case may have failed since, and then needs none."""
        digests = (digest for kept in builds for digest in self._parts.get(kept.blob, ()))
        return {digest: self._sources[digest] for digest in digests}

    def keep(self, record: CaseRecord, case: Case, *, with_compiler: bool) -> KeptBuild:
        def place(path: Path) -> str:
            if path.is_relative_to(case.root):
                return f"{TREE_FOLDER}/{path.relative_to(case.root)}"
            return f"outside/{current_digest(path)[:16]}/{path.name}"

        def moved(flag: str) -> str:
            name = os.path.relpath(f"/{place(case.files[flag])}", f"/{TREE_FOLDER}/{case.id}")
            return flag.removesuffix(file_named_by(flag) or "") + name

        paths = list(case.files.values())
        if expectation := case.expectation:
            paths += [case.root / name for name in expectation.files]
            for others in expectation.others:
                paths += case.with_inputs(others.inputs).files.values()
        files, compiler, compiler_digest = {place(path): path for path in paths}, None, ""
        if with_compiler:
            recipe = recipe_of(case)
            sources = (path for path in recipe.folder.rglob("*") if path.is_file())
            files |= {str(path.relative_to(case.root.parent)): path for path in sources}
            compiler, compiler_digest = self._compiler(recipe.compiler), recipe.compiler_digest
        description = _Description(
            record=msgspec.structs.replace(record, twin=""),
            module=case.record,
            tool=case.tool,
            flags=[moved(flag) if flag in case.files else flag for flag in case.flags],
            files={name: self._listed(path) for name, path in files.items()},
            runtime=self._tools(case.tool),
            host_cpu=digest_of(host_cpu_identity()),
            compiler=compiler,
            compiler_digest=compiler_digest,
        )
        content = msgspec.json.encode(description)
        self._sources[blob := bytes_digest(content)] = content
        listings = description.files, description.runtime.files, compiler.files if compiler else {}
        self._parts[blob] = [*(digest for each in listings for digest in each.values()), blob]
        return KeptBuild(blob, self._run, digest_of(case.fingerprint(self._runtime)))

    def _listed(self, path: Path) -> str:
        self._sources[digest := current_digest(path)] = path
        return digest

    def _tools(self, name: str) -> _Programs:
        if (tool := self._runtime.tool(name)) not in self._programs:
            main = tool.resolve().with_name(name)
            others = (name, BENCHMARK_TOOL, RUN_TOOL, "iree-profile")
            there = (each for each in others if find_in(self._runtime.folder, each))
            files = {main.with_name(each): self._runtime.tool(each) for each in there}
            files |= {each: each for each in main.parent.glob("version.py")}
            files |= {lib: lib for lib in linked_libraries(tool) if "iree" in lib.name.lower()}
            self._programs[tool] = self._laid_out(main, files)
        return self._programs[tool]

    def _compiler(self, path: Path) -> _Programs:
        if path not in self._programs:
            parts = Compiler(path).parts
            self._programs[path] = self._laid_out(parts[0], {part: part for part in parts})
        return self._programs[path]

    def _laid_out(self, main: Path, files: dict[Path, Path]) -> _Programs:
        top = os.path.commonpath([place.parent for place in files])
        digests = {str(place.relative_to(top)): self._listed(file) for place, file in files.items()}
        return _Programs(str(main.relative_to(top)), digests)


class Restorer:
    """Every file is checked against its digest, so a damaged one is never timed."""

    def __init__(self, history: History, scratch: Path, station: Station) -> None:
        self._history, self._scratch, self._station = history, scratch, station
        self._stations: dict[Path, Station] = {}
        self._programs: dict[str, Path] = {}

    def restored(self, kept: KeptBuild) -> "Restored":
        try:
            content = self._blob(kept.blob).read_bytes()
            description = msgspec.json.decode(content, type=_Description)
        except msgspec.DecodeError as error:
            blob = self._history.blob(kept.blob)
            raise NotComparedError(f"{blob} describes no build ({error}). {ACCEPT}") from error
        build_dir = self._scratch / "builds" / kept.blob
        remove(build_dir)
        for name, digest in description.files.items():
            link_or_copy(self._blob(digest), _inside(build_dir, name))
        record, folder = description.record, f"{TREE_FOLDER}/{description.record.id}"
        for name, lines in {FLAGFILE: description.flags, TOOL_FILE: [description.tool]}.items():
            _inside(build_dir, f"{folder}/{name}").write_text("\n".join(lines), encoding="utf-8")
        tools = None
        if description.compiler:
            compiler = str(self._installed(description.compiler))
            tools = BuildTools(compiler, None, compiler_digest=description.compiler_digest)
        modules = {record.module: description.module} if description.module else {}
        case = load_case(Tree(build_dir / TREE_FOLDER, [record], modules, tools=tools), record)
        runtime = self._installed(description.runtime).parent
        if runtime not in self._stations:
            self._stations[runtime] = Station(self._station.device, Runtime(runtime))
        station = self._stations[runtime]
        if digest_of(case.fingerprint(station.runtime)) != kept.work:
            raise NotComparedError(
                "its runtime now loads other libraries than it was kept with. Link IREE's runtime "
                "statically, or let it find its libraries by $ORIGIN."
            )
        return Restored(case, station, description.host_cpu)

    def release_cases(self) -> None:
        remove(self._scratch / "builds")

    def _installed(self, programs: _Programs) -> Path:
        """Copied, since a bucket does not keep the right to execute a file."""
        if (key := digest_of(programs)) not in self._programs:
            for name, digest in programs.files.items():
                target = _inside(self._scratch / key, name)
                shutil.copyfile(self._blob(digest), target)
                target.chmod(0o755)
            self._programs[key] = _inside(self._scratch / key, programs.main)
        return self._programs[key]

    def _blob(self, digest: str) -> Path:
        if not self._history.has_blob(digest):
            path = self._history.blob(digest)
            state = "damaged" if path.exists() else "missing"
            raise NotComparedError(f"{path} is {state}. Restore it. {ACCEPT}")
        return self._history.blob(digest)


class Restored(NamedTuple):
    case: Case
    station: Station
    host_cpu: str

    def check_same_target(self, new: Case) -> None:
        """Two builds for `host` from unlike machines differ by their CPUs, and not by a change."""
        old, now = self.case.record, new.record
        if not old or not now or self.case.contents.targets == new.contents.targets:
            return
        are_for_host = all(any(map(_FOR_HOST.search, each.flags)) for each in (old, now))
        is_elsewhere = self.host_cpu != digest_of(host_cpu_identity())
        # A new compiler may describe the same CPU in other words.
        if are_for_host and (is_elsewhere or old.compiler_version == now.compiler_version):
            raise NotComparedError(
                "the two were compiled for the host CPUs of unlike machines. Compile for one CPU, "
                f"as with --iree-llvmcpu-target-cpu=x86-64-v3. {ACCEPT}"
            )


def _inside(folder: Path, name: str) -> Path:
    if not stays_inside(name):
        raise NotComparedError(f'it names "{name}", outside its folder. {ACCEPT}')
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name
