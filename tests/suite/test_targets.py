"""What TARGET_ARCHITECTURE and the flags make of each other."""

from tests.projects import rule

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
