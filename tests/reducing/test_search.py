"""The real search, on a simulated compiler."""

import random

import pytest

from iree_bench.text import shorten
from iree_bench.workflows.reducing.symptoms import Symptom
from tests.reducing.simulation import ERROR, WRONG, Planted, Simulation


def found_in(simulation, flags=()):
    culprits = simulation.reduce(flags)
    assert all(culprit.is_smallest for culprit in culprits)
    return [(culprit.cut.pieces, culprit.symptom) for culprit in culprits]


@pytest.mark.parametrize("symptom", [ERROR, Symptom("compile-timeout"), WRONG])
@pytest.mark.parametrize("width", [1, 2])
def test_a_fault_among_1000_nodes_takes_at_most_30_builds(symptom, width):
    for place in [0, 499, 1000 - width, *random.Random(0).sample(range(999), 10)]:
        pieces = tuple(range(place, place + width))
        simulation = Simulation(1000, Planted(pieces, symptom))
        assert found_in(simulation) == [(pieces, symptom)]
        assert simulation.builds <= 30


def test_the_nodes_of_one_fault_may_lie_anywhere():
    for seed in range(30):
        pieces = tuple(sorted(random.Random(seed).sample(range(60), 3)))
        assert found_in(Simulation(60, Planted(pieces))) == [(pieces, ERROR)]


def test_a_hint_saves_builds_and_a_wrong_one_is_not_believed():
    right, wrong = (Simulation(300, Planted((70,), hint=(hint,))) for hint in (70, 250))
    assert found_in(right) == found_in(wrong) == [((70,), ERROR)]
    assert right.builds < wrong.builds / 2


def test_a_fusion_is_sought_around_the_hint():
    simulation = Simulation(1000, Planted((700, 701), hint=(701,)))
    assert found_in(simulation) == [((700, 701), ERROR)]
    assert simulation.builds <= 15


def test_it_never_slides_to_another_error_and_goes_on_past_each():
    other, crash = (
        Symptom("compile-error", "out of registers"),
        Symptom("compile-crash", ERROR.error),
    )
    faults = [Planted((50,)), Planted((3,), other), Planted((20,), crash), Planted((9,), WRONG)]
    assert found_in(Simulation(60, *faults)) == [(f.pieces, f.symptom) for f in faults]


def test_a_fault_on_other_inputs_is_found_behind_a_compile_error():
    simulation = Simulation(60, Planted((50,)), Planted((7,), WRONG, inputs=1))
    assert [(c.cut.pieces, c.cut.inputs) for c in simulation.reduce()] == [((50,), None), ((7,), 1)]


def test_equal_faults_are_one_and_cost_a_build_each():
    convolutions = [(piece,) for piece in range(0, 300, 3)]
    simulation = Simulation(300, *map(Planted, convolutions))
    (culprit,) = simulation.reduce()
    assert [culprit.cut.pieces, *culprit.others] == convolutions
    assert simulation.builds < len(convolutions) + 15


def test_a_sound_node_of_the_same_kind_is_not_blamed():
    (culprit,) = Simulation(60, Planted((3,)), Planted((45,))).reduce()
    assert (culprit.cut.pieces, culprit.others) == ((3,), [(45,)])


def test_each_fault_keeps_only_its_own_flags():
    faults = (
        Planted((5,), flags=("-b", "-d")),
        Planted((16,), WRONG, ("-a",)),
        Planted((20,), WRONG),
    )
    culprits = Simulation(30, *faults).reduce(("-a", "-b", "-c", "-d", "-e"))
    assert [(c.cut.pieces, c.cut.flags) for c in culprits] == [(f.pieces, f.flags) for f in faults]


@pytest.mark.parametrize("size", [40, 1000])
def test_an_error_that_grows_slowly_is_told_from_a_fault(size):
    simulation = Simulation(size, Planted((size - 5,), WRONG), error_of_each=3e-3 / size)
    fault, drift = simulation.reduce()
    assert (fault.cut.pieces, fault.growth) == ((size - 5,), [])
    assert drift.growth[0].error < 1e-4 < 2e-3 < drift.growth[-1].error
    assert simulation.builds < 15


@pytest.mark.parametrize("builds", range(1, 12))
def test_wherever_it_is_stopped_it_has_a_cut_that_shows_the_fault(builds):
    simulation = Simulation(1000, Planted((300, 301)), most_builds=builds)
    with pytest.raises(TimeoutError):
        simulation.reduce()
    (culprit,) = simulation.search.culprits
    assert {300, 301} <= set(culprit.cut.pieces)
    assert len(culprit.cut.pieces) <= (1000 if builds == 1 else 500)
    assert not culprit.is_smallest


def test_an_early_end_also_keeps_another_fault_that_a_cut_has_shown():
    crash = Symptom("compile-crash")
    simulation = Simulation(1000, Planted((900,)), Planted((10,), crash), most_builds=3)
    with pytest.raises(TimeoutError):
        simulation.reduce()
    simulation.search.add_glimpses()
    found = [(c.symptom, len(c.cut.pieces), c.is_smallest) for c in simulation.search.culprits]
    assert found == [(ERROR, 1000, False), (crash, 500, False)]


def test_a_fault_that_no_cut_shows_blames_no_part():
    simulation = Simulation(100, Planted((0,)))
    first = simulation.observe

    def only_once(cut):
        seen, simulation.faults = first(cut), ()
        return seen

    simulation.observe = only_once
    (culprit,) = simulation.reduce()
    assert culprit.is_whole_model
    assert "No cut" in simulation.search.doubt
    assert simulation.builds < 12


@pytest.mark.parametrize(
    ("kind", "whole", "cut", "is_same"),
    [
        ("compile-error", "main_dispatch_7_conv needs 65536", "main_dispatch_0_conv needs 4096", 1),
        ("compile-error", "bad %12: tensor<?x4xf32>", "bad %arg0: tensor<1x4xf32>", 1),
        ("compile-error", "cannot legalize onnx.Pad", "cannot legalize onnx.Resize", 0),
        ("compile-error", "operand #0 is bad", "operand #1 is bad", 0),
        ("import-error", "Unsupported: tfl.cumsum, tfl.pow", "Unsupported: tfl.pow", 1),
        ("import-error", "Unsupported: tfl.cumsum", "Unsupported: tfl.pow", 0),
    ],
)
def test_what_counts_as_the_same_error(kind, whole, cut, is_same):
    assert Symptom(kind, whole).is_shown_by(Symptom(kind, cut)) == is_same


def test_errors_are_equal_wherever_their_text_is_cut_off():
    def error(number, op):
        text = f"failed to legalize operation 'torch.operator': %{number} = \"torch.operator\""
        text += f'(%{number - 1}) <{{name = "onnx.{op}"}}> : ' + "!torch.vtensor<[1,?],f32>, " * 20
        return Symptom("compile-error", f"{shorten(text)} (onnx.{op})")

    assert error(15762, "STFT").is_shown_by(error(58, "STFT"))
    assert not error(58, "STFT").is_shown_by(error(58, "LSTM"))
    long = [
        f"{start} at %{n} " + "is not valid " * 40 for start, n in (("a", 1), ("a", 987), ("b", 1))
    ]
    first, same, other = (Symptom("compile-error", shorten(text)) for text in long)
    assert (first.is_shown_by(same), first.is_shown_by(other)) == (True, False)
