import pytest

from iree_bench.toolchain.releases import pins_in

BOTH = {"iree-base-compiler": "3.13.0", "iree-base-runtime": "3.14.0rc20261101"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "constraints.txt",
            "iree-base-compiler==3.13.0\niree-base-runtime==3.14.0rc20261101",
            BOTH,
        ),
        (
            "requirements-dev.txt",
            "IREE_Base_Compiler[onnx] == 3.13.0 ; python_version>'3'\r\n"
            "iree-base-runtime==3.14.0rc20261101  # was iree-base-runtime==3.1.0\r\n",
            BOTH,
        ),
        (
            "pyproject.toml",
            'dependencies = ["iree-base-compiler==3.13.0", "iree-base-runtime==3.14.0rc20261101"]',
            BOTH,
        ),
        ("requirements.txt", "iree-base-compiler>=3.13\niree-base-runtime==3.14.*", {}),
        ("notes.txt", "iree-base-compiler==3.13.0", {}),
    ],
)
def test_pins(tmp_path, encoding, name, text, expected):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert pins_in([tmp_path]) == expected
