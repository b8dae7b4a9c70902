"""Files that people take for a PyTorch model, and that hold no graph which could be compiled."""

from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.toolchain.model_formats import head_of, top_members

_OLD_TORCH_SAVE = b"\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"  # Its magic number, pickled.
_EXPORT = """\
    program = torch.export.export(model.eval(), (example_input,))
    torch.export.save(program, "model.pt2")"""


def is_from_torch_save(path: Path) -> bool:
    head = head_of(path)
    return "data.pkl" in top_members(head, path) or _OLD_TORCH_SAVE in head[:32]


def refuse_graphless(path: Path, shown: str) -> None:
    head = head_of(path)
    if "constants.pkl" in top_members(head, path):
        raise InputError(
            f"{shown} is TorchScript, which IREE cannot import. Export the model that it was made "
            f"from, and give model.pt2 as the source:\n{_EXPORT}"
        )
    if is_from_torch_save(path):
        kind, load = "a state dictionary or another file from torch.save", "torch.load(FILE)"
    elif head[5:9] == b"\0\0\0{" and int.from_bytes(head[:8], "little") < path.stat().st_size:
        kind, load = "a safetensors file", "safetensors.torch.load_file(FILE)"
    else:
        return
    raise InputError(
        f"{shown} is {kind}: it holds weights, and no graph. Export the model with them, and give "
        f"model.pt2 as the source:\n    model = YourModel()\n    model.load_state_dict({load})\n"
        f"{_EXPORT}"
    )
