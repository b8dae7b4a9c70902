"""Where this package's own files are, in a wheel or in a checkout."""

import sysconfig
from pathlib import Path


def cmake_package_dir() -> Path:
    package = Path(__file__).resolve().parent
    in_wheel, in_checkout = package / "cmake", package.parent.parent / "cmake"
    return in_wheel if in_wheel.is_dir() else in_checkout


def cmake_config_dir() -> Path:
    # The forwarder knows which environment it belongs to, even for an editable install.
    forwarder = Path(sysconfig.get_path("data"), "share/cmake/IreeBenchmarkSuite")
    return forwarder if forwarder.is_dir() else cmake_package_dir()
