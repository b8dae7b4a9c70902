"""Each diagnosis, with real modules and the real runtime."""

import json
import struct

import pytest

from iree_bench.run.inventory import list_backends
from iree_bench.toolchain.backends import BACKENDS, DRIVERS
from tests.projects import COMPILER, ROOT, RUNTIME, execute, iree_bench, rule, scale_mlir
from tests.rigs import require, require_program, write_script
from tests.rigs.vulkan import lavapipe

NO_VULKAN_DEVICE = {"VK_DRIVER_FILES": "/none", "VK_ICD_FILENAMES": "/none"}


def module_of(project, name):
    (module,) = (module for module in project.modules() if module.name.startswith(f"{name}-"))
    return module


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "rocm",
            ["--device=local-task"],
            ["compiled for rocm, which local-task cannot", "gfx1100"],
        ),
        ("arm", [], ["it is for arm_64 CPUs", "--launcher"]),
        ("matmul", [], ["needs CPU features that this one lacks", "target-cpu=host"]),
        ("rocm", [], ["hip driver will not load", "libamdhip64.so", "Install ROCm"]),
        (
            "vulkan",
            ["--device=vulkan://3"],
            ["has no device 3: it has 1", "--device=vulkan://GPU-"],
        ),
        ("host", ["--device=local_task"], ['no driver "local_task"', "Did you mean local-task?"]),
        ("host", ["--device=llvm-cpu"], ["llvm-cpu is a compiler backend"]),
        ("adreno", [], ["for Adreno GPUs, and this one is llvmpipe", "wrong values"]),
    ],
)
def test_doctor(many_targets, name, options, expected):
    with lavapipe() as env:
        output = iree_bench("doctor", module_of(many_targets, name), *options, status=1, env=env)
    for text in [*expected, "It was compiled for:", "You asked for:", "This machine has:"]:
        assert text in output
    assert "__device_0" not in output


def test_driver_with_no_devices(many_targets):
    with lavapipe():  # For its loader.
        module = module_of(many_targets, "vulkan")
        output = iree_bench("doctor", module, status=1, env=NO_VULKAN_DEVICE)
    assert "the vulkan driver loads, but finds no device" in output


def test_module_from_elsewhere_and_from_another_release(tmp_path):
    source, module = tmp_path / "a.mlir", tmp_path / "a.vmfb"
    source.write_text(scale_mlir())
    flags = ["--iree-hal-target-backends=vmvx", "--iree-vm-emit-polyglot-zip=false"]
    execute([COMPILER, source, *flags, "-o", module])
    assert "a.vmfb loads on local-task" in iree_bench("doctor", module)

    current, older = (struct.pack("<I", major << 16) for major in (17, 15))
    require(current in module.read_bytes(), "This test knows bytecode version 17.0 only.")
    module.write_bytes(module.read_bytes().replace(current, older, 1))
    output = iree_bench("doctor", module, status=1)
    assert "different IREE releases" in output
    assert "runtime supports 17.0, module has 15.0" in output


def test_runtime_that_lacks_a_feature_of_the_module(many_targets, tmp_path):
    words = "INVALID_ARGUMENT; required module features [Ch] are not available"  # IREE 3.8's.
    write_script(
        tmp_path / "iree-benchmark-module",
        f'case $1 in --module=*) echo "{words}" >&2; exit 1;; esac\n'
        f'exec {RUNTIME}/iree-benchmark-module "$@"',
    )
    output = iree_bench("doctor", module_of(many_targets, "host"), "--tool-dir", tmp_path, status=1)
    assert "the runtime is older than the compiler" in output


def test_illegal_instruction_is_explained_where_features_are_unknown(many_targets, tmp_path):
    # An emulated CPU without AVX, since this one may have every instruction that the module uses.
    launcher = f"--launcher={require_program('qemu-x86_64')} -cpu Nehalem"
    options = ("--filter=matmul", launcher, "-o", tmp_path / "results.json")
    output = iree_bench("run", many_targets.tree, *options, status=1)
    assert "an instruction that this CPU lacks" in output


def test_damaged_module(many_targets, tmp_path):
    content = bytearray(module_of(many_targets, "host").read_bytes())
    content[500] ^= 1
    (tmp_path / "a.vmfb").write_bytes(content)
    assert "cut off or damaged" in iree_bench("doctor", tmp_path / "a.vmfb", status=2)
    assert "is not a vmfb" in iree_bench("doctor", __file__, status=2)


def test_devices():
    with lavapipe() as env:
        listing = json.loads(iree_bench("devices", "--format=json", env=env))
    states = {driver["name"]: driver["state"] for driver in listing["drivers"]}
    assert (states["local-sync"], states["vulkan"], states["hip"]) == (
        "ready",
        "ready",
        "will not load",
    )


def test_table_covers_the_installed_tools():
    inventory = list_backends()
    assert [entry.name for entry in inventory.backends if entry.installed] == list(BACKENDS)
    assert [entry.name for entry in inventory.drivers] == list(DRIVERS)
    assert [d.name for d in inventory.drivers if not d.installed] == ["amdgpu", "metal"]


def test_flags_of_each_backend_compile(tmp_path):
    (tmp_path / "a.mlir").write_text(scale_mlir())
    for backend in json.loads(iree_bench("backends", "--format=json"))["backends"]:
        module = tmp_path / f"{backend['name']}.vmfb"
        execute([COMPILER, tmp_path / "a.mlir", *backend["compile_flags"], "-o", module])
        assert module.stat().st_size > 1000


def test_docs_page_is_in_step_with_the_table():
    page = (ROOT / "docs/backends.md").read_text()
    inventory = list_backends()

    def code(words):
        return ", ".join(f"`{word}`" for word in words)

    rows = [
        f"| `{b.name}` | {b.purpose} | {b.choose_when} | "
        f"`{' '.join(b.compile_flags)}` | {code(b.drivers)} |"
        for b in inventory.backends
    ] + [
        f"| `{d.name}` | {d.purpose} | {d.choose_when} | "
        f"`{d.runtime_flag}` | {code(d.backends)} | {d.needs or 'nothing'} |"
        for d in inventory.drivers
    ]
    assert [line for line in page.splitlines() if line.startswith("| `")] == rows


def test_backend_from_a_plugin_is_shown_and_usable(project):
    write_script(
        project.folder / "tools/iree-compile",
        f'[ "$1" != --iree-hal-list-target-backends ] || echo "  npu"\n'
        'for word; do shift; set -- "$@" "$(echo "$word" | sed s/=npu/=vmvx/)"; done\n'
        f'exec {COMPILER} "$@"',
    )
    project.env["IREE_HOST_BIN_DIR"] = project.folder / "tools"
    assert "npu (installed): From a compiler plugin" in iree_bench("backends", env=project.env)
    project.write("a.mlir", scale_mlir())
    project.make(rule("MODULES a.mlir TARGET_BACKEND npu DRIVER local-sync"))
    assert "1 ok" in iree_bench("run", project.build_dir, "--samples=1", "--min-time=0.001")
