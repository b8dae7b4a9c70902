"""Where this package's own files are, in a wheel or in a checkout."""

from pathlib import Path


def cmake_package_dir() -> Path:
    package = Path(__file__).resolve().parent
    in_wheel, in_checkout = package / "cmake", package.parent.parent / "cmake"
    return in_wheel if in_wheel.is_dir() else in_checkout
