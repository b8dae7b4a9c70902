import pytest

from iree_bench.text import parse_bytes
from iree_bench.urls import redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:secret@host/a?token=secret", "https://host/a"),
        ("https://secret@host:8/a", "https://host:8/a"),
        ("https://me:se/cr et@host/a", "https://host/a"),
        ("see http://host:80/a, or write to a@b", "see http://host:80/a, or write to a@b"),
        ("hf://owner/repo@v2/a.onnx", "hf://owner/repo@v2/a.onnx"),
    ],
)
def test_redact(text, expected):
    assert redact(text) == expected


def test_parse_bytes():
    sizes = ["0", "20GB", "1.5 MiB", "500m", "lots", "-1"]
    assert list(map(parse_bytes, sizes)) == [0, 20 * 10**9, 3 * 2**19, 5 * 10**8, None, None]
