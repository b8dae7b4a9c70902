"""Lavapipe, Mesa's Vulkan driver for the CPU."""

import contextlib
import os
from pathlib import Path

from tests.rigs import require, scratch_folder


@contextlib.contextmanager
def lavapipe():
    """Yield an environment in which lavapipe is the only Vulkan device."""
    manifests = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    require(manifests, "lavapipe is missing. Run .ci/install-rigs.")
    drivers = os.pathsep.join(map(str, manifests))
    with scratch_folder("vulkan") as folder:
        yield {
            **os.environ,
            "VK_DRIVER_FILES": drivers,
            "VK_ICD_FILENAMES": drivers,  # The name that older loaders know.
            "MESA_SHADER_CACHE_DISABLE": "true",
            # Mesa looks for a Wayland display there, and complains when it is unset.
            "XDG_RUNTIME_DIR": str(folder),
        }
