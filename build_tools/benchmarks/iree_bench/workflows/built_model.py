"""What the steps of a build made of a model. After a failure, its tree has none of that."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from iree_bench.digests import DigestMemo
from iree_bench.errors import InputError
from iree_bench.graphs.model_file import READERS, ModelFile
from iree_bench.steps.cache.entries import Entry, Key, held
from iree_bench.steps.cache.local import LocalCache
from iree_bench.steps.cache.store import Producer, StepStore
from iree_bench.steps.compile.torch_types import flags_that_keep_types
from iree_bench.steps.console import Console
from iree_bench.steps.context import Context, RejectedError
from iree_bench.steps.fetch.script import OUTPUT, written_by_script
from iree_bench.steps.fetch.step import Fetched, Fetcher
from iree_bench.steps.models.data import Reference, read_value, stored_value
from iree_bench.steps.models.entry_point import EntryPoint, Value
from iree_bench.steps.models.importing import Original, open_original
from iree_bench.steps.models.prepare import Prepared, prepare_model
from iree_bench.steps.models.reference import make_reference
from iree_bench.suite.plan import Source, read_plan
from iree_bench.suite.settings import with_environment
from iree_bench.suite.sources import is_script
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import expand_response_files, normalize
from iree_bench.toolchain.model_formats import model_format_of
from iree_bench.toolchain.tools import find_compiler
from iree_bench.tree.manifest import DIGESTS_FILE, STATE_FOLDER
from iree_bench.workers.graph_terms import Listing


class BuiltModel:
    """It asks the steps again, and they answer from the build's work folder."""

    def __init__(self, build_dir: Path, case_id: str = "") -> None:
        """A build of one module needs no `case_id`."""
        console = Console()
        plan, state = read_plan(build_dir), build_dir / STATE_FOLDER
        settings, memo = with_environment(plan.settings), DigestMemo(build_dir / DIGESTS_FILE)
        cache = LocalCache(settings.cache_dir, settings.cache_size)
        tools = Path(settings.host_bin_dir) if settings.host_bin_dir else None
        self.compiler = Compiler(find_compiler(tools))
        suites = [suite for suite in plan.suites if not case_id or case_id in suite.case_ids]
        if not suites:
            raise InputError(f"{build_dir} no longer declares {case_id}. Build it again.")
        self._module = plan.modules[suites[0].module]
        self._model = plan.models[self._module.model]
        store = StepStore(state / "work", memo, cache, None, console)
        folders = state / "scratch", state / "logs", Path(plan.source_dir)
        self._context = Context(store, memo, console, self.compiler, *folders)
        self._fetcher = Fetcher(self._context, settings.mirror, [self._model.source])

    @cached_property
    def prepared(self) -> Prepared | None:
        """None if it cannot be imported."""
        with suppress(RejectedError):
            return prepare_model(self._context, self._fetcher, self._model)
        return None

    @cached_property
    def original(self) -> Original:
        fetched = self._fetched()
        return open_original(self._context, self._fetcher, fetched, self._model.shown_source)

    @property
    def compile_flags(self) -> list[str]:
        """All that the compiler got."""
        flags = self.one_by_one(self._module.flags)
        with suppress(RejectedError):
            flags += (
                flags_that_keep_types(self.prepared.imported.info, flags) if self.prepared else []
            )
        return flags

    def one_by_one(self, flags: tuple[str, ...]) -> list[str]:
        words = expand_response_files(flags, Path(self._module.folder), set())
        return normalize(words, self.compiler.takes_value)

    def file_to_cut(self, prepared: Prepared | None) -> ModelFile | None:
        """The model's own file; or for a format that cannot be cut, its MLIR."""
        original, entry = self.original, prepared.entry_point if prepared else None
        function = entry.function if entry else self._model.entry_function
        shapes = [value.tensor.shape for value in self._given_inputs() if value.tensor]
        if original.format in READERS and not original.format.startswith("mlir"):
            data = {name: file.path for name, file in original.external_data.items()}
            return ModelFile(original.format, original.file.path, data, function, shapes)
        return (
            ModelFile("mlir", prepared.imported.mlir.path, {}, function, []) if prepared else None
        )

    def entry_point(self, prepared: Prepared | None, listing: Listing) -> EntryPoint:
        if prepared and prepared.entry_point:
            return prepared.entry_point
        own = [Value(listing.types[name]) for name in listing.inputs]
        return EntryPoint(listing.function, self._given_inputs() or own)

    def timed_inputs(self, entry: EntryPoint) -> list[Path]:
        inputs = enumerate(entry.inputs)
        return [stored_value(self._context, value, seed).path for seed, value in inputs]

    def other_inputs(self, entry: EntryPoint) -> tuple[Reference, ...]:
        """Those that the whole model's answer is checked on too."""
        model = replace(self._model, verify_if_possible=True, expected_outputs=())
        return make_reference(self._context, model, self.original, entry).others

    def step(self, key: Key, produce: Producer) -> Entry:
        """One more result for the build's work folder and the local cache."""
        return self._context.store.run(key, produce)

    def _given_inputs(self) -> list[Value]:
        return [read_value(self._context, text, "FUNCTION_INPUTS") for text in self._model.inputs]

    def _fetched(self) -> Fetched:
        source = self._model.source
        if is_script(source.location):
            written = written_by_script(self._context, self._model)
            source = Source(str(written.path(OUTPUT)), member=source.member)
            if model_format_of(written.path(OUTPUT)) == "pt2":  # Its weights lie beside it.
                return Fetched(held(written, OUTPUT), source, written)
        return self._fetcher.fetch(source)
