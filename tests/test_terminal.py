"""What the commands show on a terminal, where a log gets plain lines."""

from iree_bench.cli.common import progress
from tests.projects import iree_bench


def test_progress_is_a_bar_that_keeps_brackets_as_text(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress(2) as done:
        done("Cat/[red]a")
    shown = capsys.readouterr().err
    assert "1/2" in shown
    assert "[red]a" in shown
    assert "[1/2]" not in shown


def test_devices_lists_the_ready_drivers_first():
    machine, first, *_ = (lines := iree_bench("devices").splitlines())
    assert machine.startswith("Machine: ")
    assert first.split()[1] == "ready"
    assert any(line.startswith("  --device=local-sync") for line in lines)
