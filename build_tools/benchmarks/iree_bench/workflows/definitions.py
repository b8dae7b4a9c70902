"""What a build will make of a setting that `-D NAME=VALUE` or the environment gives."""

import os
import re
from collections.abc import Sequence

from iree_bench.steps.cache.local import LocalCache
from iree_bench.suite.settings import CACHE_DIR_VARIABLE, CACHE_SIZE_VARIABLE
from iree_bench.workflows.arguments import refuse_semicolon

TOOLS_VARIABLE = "IREE_HOST_BIN_DIR"


def setting_in(definitions: Sequence[str], name: str) -> str:
    defined = re.findall(rf"^{name}(?::\w+)?=(.*)", "\n".join(definitions), re.MULTILINE)
    return str(defined[-1]) if defined else os.environ.get(name, "")


def cache_for(definitions: Sequence[str]) -> LocalCache:
    """The cache, for a workflow that builds in one of its working folders."""
    cache = LocalCache(
        setting_in(definitions, CACHE_DIR_VARIABLE), setting_in(definitions, CACHE_SIZE_VARIABLE)
    )
    refuse_semicolon(cache.root, f"Set {CACHE_DIR_VARIABLE} to another folder.")
    return cache
