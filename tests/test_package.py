"""The package as users install it: into an environment of its own, away from the checkout."""

import shutil
import site
import sys
import venv
from pathlib import Path

import pytest

from tests.projects import ROOT, Project, constant_mlir, execute, rule, run_by_hand


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's package, as a commit."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "build_tools", folder / "build_tools", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Package"]):
        execute(["git", *command], cwd=folder)
    return folder


def new_environment(folder, requirement):
    """It borrows the large dependencies from this Python, and has only its own iree_bench."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    pip = [sys.executable, "-m", "pip"]
    execute([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, requirement])
    execute(
        [*pip, "--python", folder / "bin/python", "install", "--no-deps", *folder.glob("*.whl")]
    )
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin"


@pytest.mark.parametrize(
    ("origin", "generator"),
    [("folder", "Ninja"), pytest.param("git", "Unix Makefiles", marks=pytest.mark.slow)],
)
def test_installed_package_builds_a_project(tmp_path, repository, origin, generator):
    folder = tmp_path / "Müller's models"
    commands = new_environment(
        folder / "env", f"git+{repository.as_uri()}" if origin == "git" else repository
    )
    project = Project(folder, generator=generator)
    project.write("a.mlir", constant_mlir())
    project.declare(rule("MODULES a.mlir TARGET_BACKEND vmvx"))

    cmake_dir = Path(execute([commands / "iree-bench", "cmake-dir"]).strip())
    assert cmake_dir.is_relative_to(folder)
    # Through the variable; or as activation does it, by the environment's prefix.
    by_prefix = f"-DCMAKE_PREFIX_PATH={commands.parent}"
    project.configure(f"-DIreeBenchmarkSuite_DIR={cmake_dir}" if origin == "git" else by_prefix)
    assert f"{commands}/iree-bench-build" in (project.build_dir / "CMakeCache.txt").read_text()
    project.build()
    run_by_hand(project.case_folder())
    page = folder / "page.html"
    execute([commands / "iree-bench", "compare", project.tree, project.tree, "--html", page])
    assert page.stat().st_size > 1000
