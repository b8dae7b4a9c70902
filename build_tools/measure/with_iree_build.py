"""Compiles 0.mlirbc, 1.mlirbc and so on with IREE's own build tool, for build_speed.py."""

from typing import Any

from iree import build
from iree.build.executor import BuildContext


def modules(count: Any = build.cl_arg("count", type=int)) -> list[Any]:  # noqa: B008
    sources = [BuildContext.current().allocate_file(f"{n}.mlirbc") for n in range(count)]
    return [build.compile(name=f"module{n}", source=file)[0] for n, file in enumerate(sources)]


modules = build.entrypoint(description="The modules")(modules)

if __name__ == "__main__":
    build.iree_build_main()
