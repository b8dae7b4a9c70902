"""Where commands write: links and special files, and terminals of any encoding."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from iree_bench import files
from iree_bench.text import plain
from tests.projects import BIN, ROOT, constant_mlir, environment, execute, rule

GENERATE = [sys.executable, ROOT / "scripts/generate_flagfile.py", "--module-file=m.vmfb"]
GENERATE += ["--driver=local-sync", "--entry-function=main"]


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_and_its_file_is_written(tmp_path, exists):
    real, link = tmp_path / "folder/real.md", tmp_path / "link.md"
    (tmp_path / "middle").symlink_to("folder/real.md")
    link.symlink_to("middle")
    if exists:
        files.write_atomically(real, "old")
        real.chmod(0o600)
    files.check_writable(link)
    files.write_atomically(link, "new")
    assert link.is_symlink()
    assert real.read_text() == "new"
    assert not exists or stat.S_IMODE(real.stat().st_mode) == 0o600


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert "symbolic links" in execute([*GENERATE, "-o", tmp_path / "loop"], status=2)


def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    files.check_writable(pipe)  # With no reader yet.
    with ThreadPoolExecutor() as pool:
        written = pool.submit(files.write_atomically, pipe, "text")
        assert execute(["cat", pipe]) == "text"
        written.result()
    assert pipe.is_fifo()


def test_a_device_is_written_through():
    ours, theirs = os.openpty()
    terminal = Path(os.ttyname(theirs))
    files.check_writable(terminal)
    files.write_atomically(terminal, "text")
    assert os.read(ours, 4) == b"text"
    assert terminal.is_char_device()
    os.close(ours)
    os.close(theirs)


def test_standard_output_is_added_to_where_it_is_a_file(tmp_path):
    log, link = tmp_path / "log", tmp_path / "link"
    log.write_text("before\n")
    link.symlink_to("/dev/fd/1")
    (tmp_path / "a.mlir").write_text(constant_mlir())
    download = [sys.executable, ROOT / "scripts/download_file.py", tmp_path / "a.mlir"]
    with log.open("a") as output:
        for command in ([*GENERATE, "--function-inputs=f32,2xcomplex<f32>,2xi1=1 0"], download):
            subprocess.run([*command, "-o", link], stdout=output, check=True, timeout=60)
    assert log.read_text().startswith("before\n--module=m.vmfb\n")
    assert "--input=f32=\n--input=2xcf64\n--input=2xi8=1 0\n" + constant_mlir() in log.read_text()


def test_a_lock_has_one_holder_at_a_time(tmp_path):
    with (
        files.locked(tmp_path / "new/lock", 0) as first,
        files.locked(tmp_path / "new/lock", 0.1) as second,
    ):
        assert (first, second) == (True, False)
    with files.locked(tmp_path / "new/lock", 0) as third:
        assert third
    (tmp_path / "file").touch()
    with files.locked(tmp_path / "file/lock", 0) as impossible:
        assert not impossible


@pytest.mark.parametrize(
    "noise", ["\x1b[1;31m", "\x1b]0;title\x07", "\x1b]8;;x\x1b\\", "\x1bc", "\x9b2J", "\r\x08\x00"]
)
def test_control_sequences_leave_the_text(noise):
    assert plain(f"é\t{noise}[b]\n") == "é\t[b]\n"


def test_a_tool_s_message_is_plain_text_in_any_encoding(project):
    project.write("模型.mlir", constant_mlir())
    project.write("bad.mlir", constant_mlir(3))
    noisy = r"printf 'error: \033]0;x\007\033[31mno → way \377\n' >&2; exit 1"
    project.use_compiler_wrapper(f'case "$*" in *--verify*) {noisy};; esac')
    project.env |= {"PYTHONIOENCODING": "latin-1", "LC_ALL": "C"}
    project.declare(
        rule("MODULES 模型.mlir TARGET_BACKEND vmvx")
        + rule("MODULES bad.mlir TARGET_BACKEND vmvx TRANSLATION_FLAGS --verify")
    ).configure()
    run = ["run", project.tree, "--samples=2", "--min-time=0.001", "-o", project.folder / "r.json"]
    for command in (
        project.build_command(),
        [BIN / "iree-bench", "list", project.tree, "--commands"],
        [BIN / "iree-bench", *run],
    ):
        done = subprocess.run(
            command, env=environment(project.env), capture_output=True, check=False, timeout=120
        )
        output = done.stdout + done.stderr
        assert b" way " in output
        assert b"\x1b" not in output
        assert b"Traceback" not in output
