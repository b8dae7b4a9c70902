"""Which kinds of PyTorch model verify: torch_architectures.py FOLDER [NAME...]

Each is exported, built by the rule, and checked against the module that it was exported from.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves


class Net(nn.Module):
    def __init__(self, body: Callable[..., Any], *layers: nn.Module) -> None:
        super().__init__()
        self.body, self.layers = body, nn.ModuleList(layers)

    def forward(self, *inputs: Any) -> Any:
        return self.body(*self.layers, *inputs)


def mobile_block() -> tuple[nn.Module, tuple[Any, ...]]:
    """Depthwise convolution, batch norm and in-place activations, with channels last."""
    model = nn.Sequential(
        *(nn.ReLU6(inplace=True), nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32), nn.Hardswish(True)),
        *(nn.Conv2d(32, 32, 3, 2, groups=32), nn.SiLU(True), nn.AdaptiveAvgPool2d(1)),
    )
    model(torch.randn(4, 16, 12, 12))  # For the statistics of batch norm.
    return model.to(memory_format=torch.channels_last), (torch.randn(1, 16, 12, 12),)


def u_net() -> tuple[nn.Module, tuple[Any, ...]]:
    def body(down: Any, norm: Any, up: Any, x: Tensor) -> Tensor:
        low = functional.leaky_relu(norm(down(functional.pad(x, (1, 1, 1, 1), "reflect"))))
        return torch.cat([up(low), functional.interpolate(low, scale_factor=2, mode="bilinear")], 1)

    layers = nn.Conv2d(3, 8, 3, 2), nn.GroupNorm(2, 8), nn.ConvTranspose2d(8, 4, 2, 2)
    return Net(body, *layers), (torch.randn(1, 3, 16, 16),)


def transformer() -> tuple[nn.Module, tuple[Any, ...]]:
    """An encoder and a decoder, with a padding mask and a causal one."""

    def body(model: Any, source: Tensor, target: Tensor, padding: Tensor) -> Any:
        causal = nn.Transformer.generate_square_subsequent_mask(5)
        return model(
            source, target, tgt_mask=causal, tgt_is_causal=True, src_key_padding_mask=padding
        )

    model = nn.Transformer(32, 4, 1, 1, 64, activation="gelu", batch_first=True, norm_first=True)
    inputs = torch.randn(1, 6, 32), torch.randn(1, 5, 32), torch.arange(6)[None] > 3
    return Net(body, model), inputs


def recurrent() -> tuple[nn.Module, tuple[Any, ...]]:
    """An LSTM and a GRU, with nested tuples as the result."""
    layers = nn.LSTM(8, 8, bidirectional=True), nn.GRU(8, 8)
    return Net(lambda lstm, gru, x: (lstm(x), gru(x)), *layers), (torch.randn(3, 1, 8),)


def recommender() -> tuple[nn.Module, tuple[Any, ...]]:
    """Embeddings, scalar arguments, and a dictionary as the result."""

    def body(table: Any, top: Any, ids: Tensor, heat: float, best: int) -> dict[str, Any]:
        scores = (top(table(ids).mean(1)) / heat).softmax(-1)
        return {"scores": scores, "best": scores.topk(best).indices, "loss": None}

    return Net(body, nn.Embedding(500, 16), nn.Linear(16, 9)), (torch.randint(500, (2, 5)), 0.7, 3)


def graph_network() -> tuple[nn.Module, tuple[Any, ...]]:
    def body(message: Any, nodes: Tensor, edges: Tensor) -> Tensor:
        sent = functional.elu(message(nodes[edges[0]]))
        return functional.normalize(torch.zeros_like(nodes).index_add(0, edges[1], sent))

    return Net(body, nn.Linear(8, 8)), (torch.randn(6, 8), torch.randint(6, (2, 14)))


def wave_net() -> tuple[nn.Module, tuple[Any, ...]]:
    """Dilated, gated convolutions in one dimension, and a running sum."""

    def body(convolve: Any, norm: Any, x: Tensor) -> Tensor:
        return norm(functional.glu(convolve(functional.pad(x, (4, 0))), 1)).cumsum(-1)

    layers = nn.Conv1d(4, 16, 3, dilation=2), nn.InstanceNorm1d(8)
    return Net(body, *layers), (torch.randn(1, 4, 32),)


def video() -> tuple[nn.Module, tuple[Any, ...]]:
    layers = nn.Conv3d(2, 4, 3), nn.BatchNorm3d(4), nn.PReLU(), nn.MaxPool3d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(108, 5), nn.LogSoftmax(1)), (
        torch.randn(1, 2, 8, 8, 8),
    )


def experts() -> tuple[nn.Module, tuple[Any, ...]]:
    """A mixture of experts: RMS norm, routing and einsum."""

    def body(norm: Any, gate: Any, bank: Any, x: Tensor) -> Tensor:
        chosen = functional.one_hot(gate(norm(x)).argmax(-1), 4).float()
        return torch.einsum("te,ted->td", chosen, functional.mish(bank(x)).view(-1, 4, 16))

    return Net(body, nn.RMSNorm(16), nn.Linear(16, 4), nn.Linear(16, 64)), (torch.randn(6, 16),)


def spectral() -> tuple[nn.Module, tuple[Any, ...]]:
    """Linear algebra that IREE has no kernels for."""
    model = Net(lambda mix, x: torch.linalg.eigvalsh(mix(x) @ mix(x).T), nn.Linear(4, 4))
    return model, (torch.randn(4, 4),)


ARCHITECTURES = (
    *(mobile_block, u_net, transformer, recurrent, recommender),
    *(graph_network, wave_net, video, experts, spectral),
)


def record_of(architecture: Callable[[], tuple[nn.Module, tuple[Any, ...]]], folder: Path) -> str:
    torch.manual_seed(0)
    name, (model, arguments) = architecture.__name__, architecture()
    torch.export.save(torch.export.export(model.eval(), arguments), folder / f"{name}.pt2")
    fields = [f"SOURCE;{name}.pt2"]
    for keyword, values in ("FUNCTION_INPUTS", arguments), ("EXPECTED_OUTPUTS", model(*arguments)):
        tensors = [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]
        files = [f"{name}-{keyword}-{position}.npy" for position in range(len(tensors))]
        for file, tensor in zip(files, tensors, strict=True):
            np.save(folder / file, tensor.contiguous().numpy(force=True))
        fields.append(f"{keyword};{','.join(files)}")
    return f'"{";".join(fields)}"'


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    records = [record_of(a, folder) for a in ARCHITECTURES if a.__name__ in names or not names]
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(architectures NONE)\n"
        "find_package(IreeBenchmarkSuite CONFIG REQUIRED)\n"
        f"iree_mlir_benchmark_suite(MODULES {' '.join(records)} TARGET_BACKEND llvm-cpu "
        "DRIVER local-sync)\n"
    )
    for command in (
        "cmake -S . -B build -G Ninja",
        "cmake --build build --target iree-benchmark-suites",
        "iree-bench run build --samples=1 --min-time=0.01",
    ):
        # A model that is refused fails the build, and the others still run.
        subprocess.run(command.split(), cwd=folder, check=False, timeout=3600)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
