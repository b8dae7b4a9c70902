import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """For the calls in this process. No test reaches an index."""
    monkeypatch.setenv("IREE_BENCHMARK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("IREE_HOST_BIN_DIR", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
