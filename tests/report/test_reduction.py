from msgspec.structs import replace

from iree_bench.report.reduction import headline
from tests.report.documents import REDUCTION


def test_a_large_part_at_its_time_limit_is_not_called_a_hang():
    def said(**fields):
        fault = replace(REDUCTION.faults[0], symptom="compile-timeout", **fields)
        return headline(replace(REDUCTION, faults=[fault]))

    assert said() == "The compiler hangs for Pad"
    assert said(is_smallest=False) == "The compile reaches its time limit for a part of 1 node"
