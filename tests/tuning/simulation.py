"""Whole searches on the simulated device, with builds that cost only simulated time."""

from types import SimpleNamespace

from iree_bench.compare.comparison import AnswerChange
from iree_bench.workflows.building import BuildTimeoutError
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.tuning import clock
from iree_bench.workflows.tuning.candidates import Candidate
from iree_bench.workflows.tuning.entrants import CandidateError, Contender
from iree_bench.workflows.tuning.session import Offer, TuningSession
from iree_bench.workflows.tuning.settings import Setting
from tests.simulated import SimulatedDevice

COMPILE_S = 10


class Workshop:
    """It stands for both the Builder and the Gate."""

    batch_size, limit_s = 2, 30

    def __init__(self, device, call_ms):
        self.plain, self.station = None, device._station
        self._device, self._call_ms = device, call_ms

    def build_plain(self):
        return self.build([Setting((), 1)], [], COMPILE_S)[0]

    def build(self, new, _kept, seconds):
        self._device.now_s += min(seconds, COMPILE_S)
        if seconds < COMPILE_S:
            raise BuildTimeoutError("late")
        records = (SimpleNamespace(state="built", module=each.variant) for each in new)
        return [SimpleNamespace(record=r, compile_s=COMPILE_S, mentions=bool) for r in records]

    def admit_plain(self, setting, built):
        self.plain = self.admit(setting, built)
        return self.plain

    def admit(self, setting, _built):
        outcome = self._call_ms(setting.flags)
        if isinstance(outcome, str):
            raise CandidateError(outcome, "Planted.")
        entrant = self._device.entrant(outcome)
        entrant.trial_s = 5 * outcome / 1000
        return Contender(setting, entrant, "iree-compile", None)

    def change_from(self, _plain, _contender):
        return AnswerChange("same", "", 0.0)


def search(monkeypatch, call_ms, flags, budget_s=600, **device_options):
    """`call_ms` gives a time for a setting's flags, or else its fate. A candidate is a string."""
    device = SimulatedDevice(monkeypatch, **device_options)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: device.now_s))
    workshop, quiet = Workshop(device, call_ms), lambda _: None
    session = TuningSession(
        ModelSuite("simulated.onnx"), workshop, workshop, clock.Clock(budget_s), quiet, quiet
    )
    session.run(Offer([], [Candidate(text, tuple(text.split())) for text in flags], {}))
    return session.result()
