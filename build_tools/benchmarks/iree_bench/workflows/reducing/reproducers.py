"""Gathering what shows a fault with IREE's tools alone."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from iree_bench.devices.station import Station
from iree_bench.run.provenance import machine_of
from iree_bench.timing.outputs import load_array
from iree_bench.toolchain.identity import Toolchain
from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.tree import arrays
from iree_bench.tree.flagfile import file_named_by
from iree_bench.tree.values import Tensor, file_input, parse_tensor, signless
from iree_bench.workers.calling import WorkerError, run_worker
from iree_bench.workers.protocol import MLIR_FILE
from iree_bench.workflows.built_model import BuiltModel
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.privacy import is_private, masked_flags
from iree_bench.workflows.reducing.cuts import Specimen
from iree_bench.workflows.reducing.outputs import FailedRun, absolute_limit
from iree_bench.workflows.reducing.reduction import Reproducer

_FLOATS = ("f16", "bf16", "f32", "f64")


def reproducer_of(specimen: Specimen, station: Station, launch_s: float) -> Reproducer:
    attempt, run = specimen.attempt, specimen.run
    built, files = BuiltModel(attempt.build_dir), _Files(attempt.folder / "reproducer")
    row, expectation = FORMATS[built.original.format], run and run.staged.case.expectation
    model = files.add_model(specimen, built)
    source = files.add_mlir(specimen, built)
    inputs = files.add_values(specimen)
    return Reproducer(
        format=built.original.format,
        model=model,
        source=source,
        inputs=inputs,
        weight_bytes=specimen.written.weight_bytes if specimen.written else None,
        compile_flags=files.with_their_files(built.compile_flags),
        own_flags=files.with_their_files(built.one_by_one(tuple(attempt.suite.flags))),
        run_flags=[*files.call_flags(run), *files.check_flags(run)] if run else [],
        timeout_s=launch_s if run else attempt.suite.compile_timeout_s or 0,
        verify=attempt.suite.verify if run else "auto",
        origin=expectation.origin if expectation else "",
        compiler=Toolchain.of_compiler(built.compiler.version, ""),
        runtime=station.runtime.toolchain,
        packages=[_with_version(package.distribution) for package in row.importer_packages],
        machine=str(machine_of(station)),
        files=files.by_name,
    )


class _Files:
    def __init__(self, scratch: Path) -> None:
        self.by_name: dict[str, Path] = {}
        self._scratch = scratch
        scratch.mkdir(exist_ok=True)

    def add_model(self, specimen: Specimen, built: BuiltModel) -> str:
        original, given = built.original, Path(specimen.attempt.suite.source)
        name = f"model{FORMATS[original.format].suffix}"
        # The build's own copy of a .pt2 lacks its weights.
        if original.format == "pt2" and given.suffix == ".pt2" and given.is_file():
            return self._add(name, given)
        self.by_name |= {side: file.path for side, file in original.external_data.items()}
        return self._add(name, original.file.path)

    def add_mlir(self, specimen: Specimen, built: BuiltModel) -> str:
        """A build keeps no text beside bytecode, and none that has operators left over."""
        is_imported, importer = (
            specimen.attempt.is_imported,
            FORMATS[built.original.format].importer,
        )
        mlir = built.prepared.imported.mlir.path if is_imported and built.prepared else None
        if importer and (mlir is None or mlir.name != MLIR_FILE):
            request = built.original.request() | {"flags": [], "shapes": [], "entry": ""}
            with suppress(WorkerError):
                run_worker(importer, request, self._scratch, self._scratch / "import.log")
                self._add(MLIR_FILE, self._scratch / MLIR_FILE)
        if mlir:
            return self._add(mlir.name, mlir)
        return MLIR_FILE if MLIR_FILE in self.by_name else ""

    def add_values(self, specimen: Specimen) -> list[str]:
        """Return the inputs, as iree-bench takes them."""
        _, _, order, written, values = specimen
        if not (order and written and values):
            return []
        for number, name in enumerate(order.outputs):
            if name in values:
                self._add(f"expected{number}.npy", Path(values[name].file))
        return [
            f"{values[name].tensor.type}=@{self._add(f'input{n}.npy', Path(values[name].file))}"
            for n, name in enumerate(order.inputs)
        ] + written.more_inputs

    def with_their_files(self, flags: list[str]) -> list[str]:
        """A file that a flag names comes along. Any other path, and any secret, is masked."""
        suite = ModelSuite("", flags=flags)
        moved = suite.with_files(lambda file: Path(self._add(f"flag-{file.name}", file))).flags
        return [masked_flags([flag])[0] if is_private(flag) else flag for flag in moved]

    def call_flags(self, run: FailedRun) -> Iterator[str]:
        case, counts = run.staged.case, {"input": 0, "parameters": 0}
        for flag in case.flags:
            kind = flag.removeprefix("--").partition("=")[0]
            if kind in counts and flag in case.files:
                name = self._add(f"{kind}{counts[kind]}{case.files[flag].suffix}", case.files[flag])
                flag = flag.removesuffix(file_named_by(flag) or "") + name
            if kind in counts:
                counts[kind] += 1
            if kind != "module":
                yield flag

    def check_flags(self, run: FailedRun) -> Iterator[str]:
        """IREE has one limit for all outputs, so only the worst is checked."""
        case = run.staged.case
        if not (run.wrong and case.expectation):
            return
        worst, types = run.wrong[0], case.result_types or case.expectation.output_types
        expected = self._add(f"expected{worst.number}.npy", worst.expected)
        value, declared = f"@{expected}", parse_tensor(types[worst.number].replace("?", "1"))
        if declared and declared.element not in ("f16", "f32", "f64"):
            # A .npy file has no bf16, and names a sign that IREE's integers do not have.
            array, raw = load_array(worst.expected, expected), self._scratch / "expected.bin"
            tensor = Tensor(array.shape if declared.shape else (), signless(declared.element))
            arrays.save(array, tensor.element, raw)
            value = file_input(tensor, self._add(f"expected{worst.number}.bin", raw))
        for number in range(len(types)):
            yield f"--expected_output={value if number == worst.number else '(ignored)'}"
        if (element := declared.element if declared else "f32") in _FLOATS:
            yield f"--expected_{element}_threshold={absolute_limit(worst, case.expectation):.2g}"

    def _add(self, name: str, file: Path) -> str:
        self.by_name[name] = file
        return name


def _with_version(distribution: str) -> str:
    return f"{distribution}=={metadata.version(distribution)}"
