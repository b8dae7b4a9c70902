import pytest

from iree_bench.digests import DigestMemo
from tests.rigs.executor import executor
from tests.rigs.executor_proxy import proxy_to
from tests.steps.cluster import Cluster, failing


@pytest.fixture(scope="session")
def warm_server(tmp_path_factory):
    """The URL of an executor that holds the compiler, and the digests of the compiler's files."""
    folder = tmp_path_factory.mktemp("warm")
    memo = DigestMemo(folder / "digests.json")
    with executor() as url:
        with proxy_to(url) as proxy:
            proxy.spoil("Write", failing("UNAVAILABLE"), times=1)
            assert Cluster(folder, proxy, memo).compile()
            assert proxy.calls.count("Write") <= 4  # The compiler, libc, libstdc++ and a retry.
        yield url, memo
