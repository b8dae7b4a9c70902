"""Running and comparing on a board, through real ssh and sshd."""

import json
import os
import signal

import pytest

from tests.devices.remote import ending_of, hung_on_odd, results_by_mode, run_arguments
from tests.projects import execute, iree_bench
from tests.rigs.sshd import ssh_host


@pytest.fixture
def board():
    with ssh_host() as host:
        yield host


def test_run_and_compare(board, suite, tmp_path):
    output, on = tmp_path / "results.json", f"ssh://{board.alias}"
    iree_bench(*run_arguments(suite, on, None, "once|odd", output), env=board.env)
    results = results_by_mode(output)
    assert results["once"]["verification"]["passed"]
    assert results["odd"]["status"] == "ok"
    assert len(list(board.home.rglob("*.vmfb"))) == 2

    options = ["--filter", "odd", "--measure-identical", "--budget", "1", "--threshold", "90"]
    iree_bench(
        "compare", suite, suite, "--on", on, *options, "--clean", "--json", output, env=board.env
    )
    (case,) = json.loads(output.read_text())["cases"]
    assert case["ratio"] > 0
    assert not (board.home / ".cache/iree-benchmarks").exists()


@pytest.mark.slow
def test_an_interrupt_and_a_lost_board_lose_nothing(board, suite, tools, tmp_path):
    notes, output = board.home / "it's $here", tmp_path / "results.json"
    notes.mkdir()
    arguments = run_arguments(
        suite, f"ssh://{board.alias}{notes}", tools, "once|odd", output, "--resume"
    )
    with hung_on_odd(arguments, board.env, notes) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert ending_of(process)[0] == 130
    assert "sleep" not in execute(["ssh", board.alias, "ps -e"], env=board.env)
    kept = results_by_mode(output)

    with hung_on_odd(arguments, board.env, notes) as process:
        board.kill()
        status, text = ending_of(process)
    assert (status, f"Lost {board.alias}" in text) == (3, True)
    assert "Connection refused" in iree_bench(*arguments, env=board.env, status=3)

    board.start()
    iree_bench(*arguments, env=board.env)
    assert results_by_mode(output)["once"] == kept["once"]
    assert results_by_mode(output)["odd"]["status"] == "ok"
    assert not (notes / "iree-benchmarks/sessions").exists()
