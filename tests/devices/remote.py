"""What the tests of phones and boards share."""

import contextlib
import json
import os
import signal
import subprocess
import tarfile

from tests.projects import BIN, TIMEOUT_S, environment, iree_bench
from tests.rigs import wait_until

ODD_NAME = 'Odd\'s $HOME `id` "x"'
QUICK = ("--samples", "1", "--min-time", "0.001")
NOTES = "/data/local/tmp"
OUR_FOLDER = f"{NOTES}/iree-benchmarks"
PHONES = {
    "adreno": {"abi": "x86_64"},
    "mali": {"abi": "x86_64", "gpu": "mali", "su": "aosp", "clusters": (4, 3, 1)},
    "arm": {},
    "poor": {"abi": "x86_64", "su": None, "storage_mb": 2},
}


def run_arguments(suite, on, tools, pattern, output, *options):
    where = ["--on", on, *(["--tool-dir", tools] if tools else [])]
    chosen = ["--filter", pattern, "-o", output]
    return ["run", suite, *where, *chosen, *QUICK, *options]


def results_by_mode(path):
    return {case["id"].rpartition("__")[2]: case for case in json.loads(path.read_text())["cases"]}


class PhoneRuns:
    """`iree-bench run` on one phone, with one results file."""

    def __init__(self, phone, suite, tools, folder):
        self.phone = phone
        self.output = folder / "results.json"
        self._start = (suite, f"android:{phone.serial}", tools)

    def arguments(self, pattern, *options):
        return run_arguments(*self._start, pattern, self.output, *options)

    def run(self, pattern, *options, status=0):
        return iree_bench(*self.arguments(pattern, *options), env=self.phone.env, status=status)

    def hung(self, pattern, *options):
        return hung_on_odd(
            self.arguments(pattern, *options), self.phone.env, self.phone.path(NOTES)
        )

    def results(self):
        return results_by_mode(self.output)


@contextlib.contextmanager
def hung_on_odd(arguments, env, notes):
    """Yield a command's process once the watched tool hangs on the model with the odd name."""
    (notes / "hang-on").write_text("Odd\n")
    with subprocess.Popen(
        [BIN / "iree-bench", *map(str, arguments)],
        env=environment(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            wait_until(
                lambda: (notes / "hanging").exists() or process.poll() is not None, "a hang", 120
            )
            assert process.poll() is None, process.stdout.read()
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            (notes / "hang-on").unlink()
            (notes / "hanging").unlink(missing_ok=True)


def ending_of(process):
    output, _ = process.communicate(timeout=TIMEOUT_S)
    assert "Traceback" not in output, output
    return process.returncode, output


def is_sleeping(phone):
    """Whether the hung tool, or the timer of any launch, is still there."""
    return "sleep" in phone.adb("shell", "ps -A").stdout


def settings_of(phone):
    files = (path for path in phone.path("/sys").rglob("*") if path.is_file())
    texts = {str(path.relative_to(phone.path("/"))): path.read_text().strip() for path in files}
    # A real driver would list the other policies again.
    return {
        path: text.replace("[coarse_demand] always_on", "coarse_demand")
        for path, text in texts.items()
    }


def traces_in(tarball):
    """The names of its members, each of which has to be a trace with something in it."""
    with tarfile.open(tarball, "r:gz") as tar:
        for member in tar:
            assert tar.extractfile(member).read(4) == b"tr\xfdP"
            assert member.size > 5000
        return tar.getnames()
