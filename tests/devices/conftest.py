import shutil

import pytest

from tests.devices.remote import ODD_NAME, PHONES
from tests.projects import RUNTIME, Project, rule, scale_mlir
from tests.rigs import write_script
from tests.rigs.android import android_phones

CHECKED = 'FUNCTION_INPUTS "4xf32=1 2 3 4" EXPECTED_OUTPUTS "4xf32=2 4 6 8"'

# It notes its arguments beside our folder, and hangs on the model that a file there names.
WATCHED_TOOL = """here=${{0%/*}}
notes=${{here%/iree-benchmarks/files/*}}
echo "{name} $*" >>"$notes/arguments"
case $1 in --flagfile=*)
  if [ -f "$notes/hang-on" ] && grep -qF -f "$notes/hang-on" "${{1#*=}}"; then
    sleep 987 &
    : >"$notes/hanging"
    wait
  fi
esac
exec "$here/real-{name}" "$@"
"""


@pytest.fixture(scope="session")
def suite(tmp_path_factory, shared_cache):
    """One-op models. VMVX runs on any CPU, so that most tests need no emulator."""
    project = Project(tmp_path_factory.mktemp("devices"), cache=shared_cache)
    project.write("double.mlir", scale_mlir())
    project.write("triple.mlir", scale_mlir(3))
    double = f"set(DOUBLE NAME Double TAGS fp32 SOURCE double.mlir {CHECKED})\n"
    portable = 'MODULES "${DOUBLE}" TARGET_BACKEND vmvx'
    project.make(
        f"{double}set(ODD NAME [[{ODD_NAME}]] SOURCE triple.mlir)\n"
        + rule(f"{portable} DRIVER local-sync BENCHMARK_MODES big-core little-core")
        + rule(
            f"{portable} DRIVER local-task BENCHMARK_MODES 4-thread,big-core "
            "RUNTIME_FLAGS --task_topology_group_count=4"
        )
        + rule(f"{portable} DRIVER local-sync BENCHMARK_MODES once BENCHMARK_TOOL iree-run-module")
        + rule('MODULES "${ODD}" TARGET_BACKEND vmvx DRIVER local-sync BENCHMARK_MODES odd')
        + rule(
            'MODULES "${DOUBLE}" TARGET_BACKEND llvm-cpu DRIVER dylib-sync BENCHMARK_MODES native '
            "TRANSLATION_FLAGS --iree-llvmcpu-target-triple=aarch64-none-linux-android29"
        )
        + rule(
            'MODULES "${DOUBLE}" TARGET_BACKEND vulkan-spirv BENCHMARK_MODES gpu '
            "TRANSLATION_FLAGS --iree-vulkan-target=valhall4"
        )
    )
    return project.build_dir


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """This machine's tools, behind WATCHED_TOOL."""
    folder = tmp_path_factory.mktemp("tools")
    for name in ("iree-benchmark-module", "iree-run-module"):
        shutil.copy(RUNTIME / name, folder / f"real-{name}")
        write_script(folder / name, WATCHED_TOOL.format(name=name))
    return folder


@pytest.fixture(scope="package")
def all_phones():
    with android_phones(*PHONES.values()) as started:
        yield dict(zip(PHONES, started, strict=True))


@pytest.fixture
def phones(all_phones):
    """The phones by name, each with nothing in /data/local/tmp."""
    for phone in all_phones.values():
        for path in phone.path("/data/local/tmp").iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return all_phones
