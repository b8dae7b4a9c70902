"""What can be done with a model's file: list its nodes, cut some out, and get its tensors' values.

Each call starts a worker, and raises WorkerError if that cannot do it.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.workers.calling import run_worker
from iree_bench.workers.graph_terms import CutOrder, Listing, Recorded, Written
from iree_bench.workers.protocol import INFO_FILE

T = TypeVar("T")

# The module in workers/ that reads each format, and the format of the cuts that it writes.
READERS = {
    "onnx": ("graph_onnx", "onnx"),
    "tflite": ("graph_tflite", "tflite"),
    "pt2": ("graph_pt2", "pt2"),
    "mlir": ("graph_mlir", "mlir"),
    "mlirbc": ("graph_mlir", "mlir"),
}


class ModelFile(NamedTuple):
    format: str  # A key of READERS.
    path: Path
    external_data: Mapping[str, Path]
    entry: str  # Empty for the only function.
    shapes: Sequence[Sequence[int]]  # Of the inputs. Empty for the file's own.

    @property
    def cut_name(self) -> str:
        return f"model{FORMATS[READERS[self.format][1]].suffix}"

    def listing(self, folder: Path) -> Listing:
        return self._ask({}, folder, Listing)

    def labelled(self, imported: Path, folder: Path) -> Listing:
        """Also write the build's MLIR into the folder, with locations that number the nodes."""
        return self._ask({"imported": imported}, folder, Listing)

    def values(self, inputs: Sequence[Path], folder: Path) -> dict[str, Recorded]:
        """Of every tensor that holds numbers, by the model's own framework. Inputs are .npy."""
        return self._ask({"inputs": inputs}, folder, dict[str, Recorded])

    def cut(self, order: CutOrder, folder: Path) -> Written:
        """Write `cut_name` into the folder."""
        folder.mkdir(parents=True, exist_ok=True)
        (file := folder / "order.json").write_bytes(msgspec.json.encode(order))
        return self._ask({"order": file, "name": self.cut_name}, folder, Written)

    def _ask(self, question: dict[str, object], folder: Path, answer: type[T]) -> T:
        request = {
            "reader": READERS[self.format][0],
            "format": self.format,
            "model": self.path,
            "external_data": dict(self.external_data),
            "entry": self.entry,
            "shapes": self.shapes,
        }
        run_worker("graph", request | question, folder, folder / "worker.log")
        return msgspec.json.decode((folder / INFO_FILE).read_bytes(), type=answer)
