"""The nightly recipes' own commands, against a git remote on this disk."""

import re
import shutil
import sys

import pytest

from tests.projects import ROOT, Project, chain_mlir, execute
from tests.rigs import require_file, require_program, rig_dir, write_script
from tests.tracking.conftest import SUITE

WORKFLOW = ROOT / ".github/workflows/nightly.yml"


def test_the_workflow_passes_actionlint():
    assert execute([require_file(rig_dir() / "actionlint/actionlint"), WORKFLOW]) == ""


@pytest.mark.slow
def test_nights_on_two_machines_share_one_history(tmp_path, shared_cache):
    require_program("flock")
    (step,) = re.findall(r"run: (scripts/nightly.*)", WORKFLOW.read_text())
    (cron,) = re.findall(r"^17 3 \* \* \* (.*)", (ROOT / "docs/tracking.md").read_text(), re.M)
    project, remote = Project(tmp_path, cache=shared_cache).declare(SUITE), tmp_path / "history.git"
    execute(["git", "init", "-q", "--bare", remote])
    # cron's checkout, which has something to pull from.
    checkout, git = (
        tmp_path / "iree-benchmark-suites",
        ["git", "-c", "user.name=a", "-c", "user.email=a@b"],
    )
    shutil.copytree(ROOT / "scripts", tmp_path / "upstream/scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path / "upstream")
    for words in (
        ["init", "-q"],
        ["add", "."],
        ["commit", "-qm", "a"],
        ["clone", "-q", ".", checkout],
    ):
        execute([*git, *words], cwd=tmp_path / "upstream")

    def night(command, machine, status=0, **more):
        """A machine has this Python's packages already, and pip has no index to upgrade from."""
        if not (work := tmp_path / machine).exists():
            work.mkdir()
            (work / "venv").symlink_to(sys.prefix)
            shutil.copy(ROOT / "pyproject.toml", work / "installed.toml")
        env = {"HOME": tmp_path, "NIGHTLY_WORK": work, "NIGHTLY_SOURCE": project.source}
        env |= {"REMOTE": remote, "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": work, "PIP_DRY_RUN": 1}
        env |= project.env | more
        return execute(["bash", "-c", command], env=env, cwd=checkout, status=status)

    def pushed():
        listing = execute(["git", "-C", remote, "ls-tree", "--name-only", "benchmark-history:runs"])
        return len(listing.split())

    project.write("a.mlir", chain_mlir(1).replace("64x64", "16x16"))
    assert night(cron, "board") == ""
    assert pushed() == 1 and "Anchored 1 case" in (tmp_path / "public_html/index.html").read_text()

    # Another job pushes between this one's pull and its push.
    project.write("a.mlir", chain_mlir(8).replace("64x64", "16x16"))
    other = f"git -C {tmp_path}/board/history -c user.name=a -c user.email=a@b"
    write_script(
        tmp_path / "hooks/pre-push",
        f'rm "$0"; unset GIT_DIR; cd {tmp_path}/board/history; cp runs/000001* runs/000002-a.json\n'
        f"{other} add . && {other} commit -qm a && {other} push -q {remote} HEAD:benchmark-history",
    )
    hooks = {"GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": tmp_path / "hooks"}
    assert "1 new alert" in night(step, "runner", status=1, GIT_CONFIG_COUNT=1, **hooks)
    assert pushed() == 3 and "new alert" in (tmp_path / "runner/site/index.html").read_text()

    project.write("a.mlir", "func.func @main(")
    output = night(step, "board", status=1, ACCEPT=".")
    assert "It did not build" in output and pushed() == 4
    assert "remote cannot be read" in night(step, "board", status=3, REMOTE=tmp_path / "gone.git")
