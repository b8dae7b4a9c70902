"""Which engine and variant a run calls the fastest."""

import pytest
from msgspec.structs import replace

from iree_bench.report.fastest import answer_of, placings_of
from tests.report.pages import contest


@pytest.mark.parametrize(
    ("times", "answer"),
    [
        ({"litert": 4}, "IREE is fastest: 2.0x faster than LiteRT (1.9 to 2.1)"),
        ({"litert": 1}, "LiteRT is fastest: 2.0x faster than IREE (1.9 to 2.1)"),
        ({"litert": 2}, "IREE shows no clear difference from LiteRT (0.98 to 1.02 of its time)"),
        ({"litert": 4, "openvino": 1}, "OpenVINO is fastest: 2.0x faster than IREE (1.9 to 2.1)"),
        ({"o3": 1.99}, "no variant is clearly faster than the plain case"),
        (
            {"o3": 1, "tiled": 0.5},
            "IREE's variant tiled is fastest: 4.0x faster than the plain case (3.9 to 4.1)",
        ),
        (
            {"o3": 0.5, "litert": 1},
            "IREE's variant o3 is fastest: 2.0x faster than LiteRT (1.9 to 2.1), "
            "and 4.0x faster than the plain case (3.9 to 4.1)",
        ),
        (
            {"o3": 3, "litert": 1},
            "LiteRT is fastest: 2.0x faster than plain IREE (1.9 to 2.1)",
        ),
    ],
)
def test_one_model(times, answer):
    assert answer_of(placings_of(contest("Net", **times))) == f"For Net, {answer}"


def test_several_models_are_counted_and_the_largest_loss_is_first():
    times = {"A": 4, "B": 1, "C": 2, "D": 0.5}
    placings = placings_of([c for name, ms in times.items() for c in contest(name, litert=ms)])
    assert [each.best.label.model for each in placings] == ["D", "B", "C", "A"]
    assert answer_of(placings) == (
        "LiteRT is fastest for 2 of 4 models, by 2.0x to 4.0x; IREE for 1, by 2.0x; "
        "1 is too close to call"
    )


def test_neither_a_wrong_variant_nor_an_identical_one_can_win():
    plain, wrong, lucky = contest("Net", wrong=0.1, lucky=1.5)
    cases = [plain, replace(wrong, status="failed"), replace(lucky, fingerprint=plain.fingerprint)]
    (placing,) = placings_of(cases)
    assert placing.best is plain


def test_doubts_stand_beside_the_answer():
    plain, o3, tiled, litert = contest("Net", o3=1, tiled=1.01, litert=4)
    o3 = replace(o3, versus_all=[replace(o3.rivals[0], notes=("IREE computes in f32.",))])
    (placing,) = placings_of([plain, o3, tiled, litert])
    assert placing.notes == [
        "IREE computes in f32.",
        "The variant tiled may be as fast as o3.",
        "IREE's answer is unchecked.",
    ]
