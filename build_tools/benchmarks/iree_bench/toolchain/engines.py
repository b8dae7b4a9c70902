"""The runtimes that IREE is timed against. Reading this table loads none of them."""

from typing import NamedTuple

TOOL = "iree-bench-baseline"


class Engine(NamedTuple):
    title: str
    settings: str  # What makes the comparison fair, for reports.
    distribution: str
    extra: str = ""  # Of this package, which installs it.

    def installed_version(self) -> str | None:
        from importlib import metadata, util  # They take longer to load than a small model.

        # Builds such as onnxruntime-gpu have the same module under another distribution's name.
        module = self.distribution.replace("-", "_")
        if not util.find_spec(module):
            return None
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            others = metadata.packages_distributions().get(module)
            return metadata.version(others[0]) if others else None

    @property
    def missing(self) -> str:
        """The reason to skip its cases where it is not installed."""
        package = f"'iree-benchmark-suites[{self.extra}]'" if self.extra else self.distribution
        return f"{self.title} is not installed. Add it with: pip install {package}"


ENGINES = {
    "litert": Engine("LiteRT", "XNNPACK", "ai-edge-litert"),
    "onnxruntime": Engine("onnxruntime", "all graph optimisations", "onnxruntime", "onnx"),
    "pytorch": Engine("PyTorch", "eager, inference mode", "torch", "torch"),
    "jax": Engine("JAX", "XLA on the CPU", "jax", "jax"),
}
