"""What TARGET_ARCHITECTURE and the flags make of each other."""

from tests.projects import rule, scale_mlir

# Each of these becomes a library call on a CPU that has only the base instructions.
ARITHMETIC = """
!m = tensor<8x8xf32>
!i = tensor<4xi32>
!h = tensor<4xf16>
func.func @main(%a: !m, %b: !m, %i: !i, %j: !i, %h: !h) -> (!m, !i, !h) {
  %product = stablehlo.dot %a, %b : (!m, !m) -> !m
  %quotient = stablehlo.divide %i, %j : !i
  %square = stablehlo.multiply %h, %h : !h
  return %product, %quotient, %square : !m, !i, !h
}
"""


def test_arithmetic_builds_for_each_32_bit_and_risc_v_label(project):
    project.write("a.mlir", ARITHMETIC)
    labels = ("CPU-ARM32", "CPU-RV32", "CPU-RV64")
    suite = "MODULES a.mlir TARGET_BACKEND llvm-cpu TARGET_ARCHITECTURE "
    project.make("".join(rule(suite + label) for label in labels))
    assert tuple(case_id.split("__")[1] for case_id in project.case_ids()) == labels


def test_the_label_follows_a_response_file(project):
    project.write("a.mlir", scale_mlir())
    project.write("chip.rsp", "--iree-rocm-target gfx942")
    project.make(rule("MODULES a.mlir TARGET_BACKEND rocm TRANSLATION_FLAGS @chip.rsp"))
    assert b"gfx942" in project.modules()[0].read_bytes()
    assert project.case_folder("gfx942")
    project.write("chip.rsp", "-iree-hip-target=gfx90a")
    project.build()
    assert b"gfx90a" in project.modules()[0].read_bytes()
    assert project.case_folder("gfx90a")
