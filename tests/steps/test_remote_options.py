"""Settings for a cluster that cannot be used."""

import pytest

from iree_bench.errors import InputError
from iree_bench.steps.remote.options import cluster_options

VARIABLE = "IREE_BENCHMARK_REMOTE_EXECUTOR"


@pytest.mark.parametrize(
    ("url", "name", "value"),
    [
        ("https://127.0.0.1", "", ""),
        ("127.0.0.1:8980", "", ""),
        ("grpc://127.0.0.1:hunter2", "", ""),
        ("grpc://ci:hunter 2@127.0.0.1", "", ""),
        ("grpc://127.0.0.1?token=hunter2", "", ""),
        ("grpc://127.0.0.1", "_HEADERS", "Bearer hunter2"),
        ("grpc://127.0.0.1", "_HEADERS", "authorization: Basic hunter2=="),
        ("grpc://127.0.0.1", "_CERTIFICATE", "hunter2"),
        ("grpc://127.0.0.1", "_JOBS", "0"),
    ],
)
def test_bad_setting_is_named_and_not_quoted(monkeypatch, url, name, value):
    monkeypatch.setenv(VARIABLE + name, value)
    with pytest.raises(InputError, match=f"{VARIABLE}{name} ") as error:
        cluster_options(url)
    assert "hunter" not in str(error.value)
