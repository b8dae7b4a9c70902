"""Our reading of a command line, against the compiler's own."""

import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iree_bench.errors import InputError
from iree_bench.suite.legacy import Translator
from iree_bench.suite.targets import resolve_target
from iree_bench.toolchain.backends import BACKENDS
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.cpu import architecture_in
from iree_bench.toolchain.flags import last_value, normalize, split_response_file, switch
from tests.projects import COMPILER, execute

compiler = Compiler(COMPILER)
SWITCH, FEATURES = "iree-llvmcpu-link-embedded", "iree-llvmcpu-target-cpu-features"


@st.composite
def spellings(draw):
    dashes = draw(st.sampled_from(["-", "--"]))
    if draw(st.booleans()):
        ending = draw(st.sampled_from(["", "=1", "=true", "=0", "=false"]))
        return [dashes + SWITCH + ending]
    value = draw(st.sampled_from(["+avx2", "-avx", "+fma,-sse3"]))
    return draw(st.sampled_from([[f"{dashes}{FEATURES}={value}"], [dashes + FEATURES, value]]))


@settings(max_examples=15, deadline=None)
@given(st.lists(spellings(), min_size=1, max_size=5))
def test_the_compiler_ends_with_the_values_that_we_do(tmp_path_factory, spelt):
    words = [word for flag in spelt for word in flag]
    source = tmp_path_factory.mktemp("flags") / "empty.mlir"
    source.write_text("module {}")
    base = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"]
    text = execute([COMPILER, source, *base, *words, "--compile-to=preprocessing"])
    flags = normalize(words, compiler.takes_value)
    assert len(flags) == len(spelt)
    assert ('"embedded-elf' in text) == (switch(flags, SWITCH) is not False)
    assert re.search('cpu_features = "(.*?)"', text)[1] == (last_value(flags, FEATURES) or "")


@settings(max_examples=25, deadline=None)
@given(st.text("ab#é \t\\\"'", max_size=12))
def test_a_response_file_splits_as_in_the_compiler(tmp_path_factory, text):
    # The compiler repeats each flag that it does not know.
    content = "--zz" + re.sub(r"(\s)", r"\1--zz", text)
    file = tmp_path_factory.mktemp("flags") / "flags.rsp"
    file.write_text(content, encoding="utf-8")
    output = execute([COMPILER, f"@{file}"], status="fails")
    assert split_response_file(content) == re.findall(r"line argument '(.*)'\.  Try", output)


@pytest.mark.parametrize(
    ("backend", "typed", "label"),
    [
        ("rocm", "--iree-rocm-target gfx942", "GPU-ROCm-gfx942"),
        ("rocm", "'--iree-rocm-target gfx942'", "GPU-ROCm-gfx942"),
        ("rocm", "--iree-rocm-target=gfx90a -iree-hip-target gfx942", "GPU-ROCm-gfx942"),
        ("rocm", "@outer.rsp", "GPU-ROCm-gfx942"),
        ("cuda", "-iree-hal-cuda-llvm-target-arch sm_75", "GPU-CUDA-sm_75"),
        ("vulkan-spirv", "--iree-vulkan-target-triple adreno-unknown-android11", "GPU-Adreno"),
        ("llvm-cpu", "-iree-llvm-target-triple aarch64-none-linux-android29", "CPU-ARM64-v8A"),
    ],
)
def test_every_spelling_decides_the_label(tmp_path, backend, typed, label):
    (tmp_path / "outer.rsp").write_text("\ufeff--iree-rocm-target\r\n@inner.rsp\r\n")
    (tmp_path / "inner.rsp").write_text("'gfx942'")
    translator = Translator(compiler)
    flags = translator.compile_flags(shlex.split(typed))
    expanded = translator.expand_response_files(flags, tmp_path)
    target = resolve_target(BACKENDS[backend], flags, "", expanded)
    assert target.architecture == label
    assert target.flags == (*BACKENDS[backend].flags, *flags)


def test_a_command_keeps_its_own_flags():
    flag = "--iree-hal-preprocess-executables-with=iree-opt --cse"
    assert Translator(compiler).compile_flags([flag]) == [flag]


def test_a_response_file_that_names_itself(tmp_path):
    (tmp_path / "a.rsp").write_text("@a.rsp")
    with pytest.raises(InputError, match="names itself"):
        Translator(compiler).read_flags(["@a.rsp"], tmp_path)


def test_names_of_arm_boards():
    narrow = ["armv5tel", "armv6l", "armv7l", "armv8l", "arm", "armeabi-v7a", "arm-linux-gnueabihf"]
    assert {architecture_in(name).name for name in narrow} == {"arm_32"}
    assert {architecture_in(name).name for name in ("arm64-v8a", "aarch64")} == {"arm_64"}
