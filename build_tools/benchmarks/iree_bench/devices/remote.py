"""A phone or a board: any device that has a shell."""

import dataclasses
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from iree_bench.devices.base import Device, Launch, Launched, Tunnel
from iree_bench.devices.conditions import Conditions
from iree_bench.devices.launches import run_launches
from iree_bench.devices.session import Session
from iree_bench.devices.store import Store
from iree_bench.devices.watching import others_runnable
from iree_bench.results.machine import Machine

# Below the range from which Linux gives out ports, so one of these is hardly ever taken.
_QUIET_PORTS = range(20000, 32000)


class RemoteDevice(Device):
    def __init__(
        self, session: Session, store: Store, machine: Machine, cool_to_c: float, undo: ExitStack
    ) -> None:
        """Closing the device closes `undo`."""
        self.machine = machine
        self._session = session
        self._store = store
        self._conditions = Conditions(session, machine, cool_to_c)
        self._undo = undo

    def place(self, files: Sequence[Path]) -> list[str]:
        return self._store.place(files)

    def place_tool(self, tool: Path) -> str:
        return self._store.place_tool(tool)

    def run(self, launches: Sequence[Launch]) -> list[Launched]:
        return run_launches(self._session, [self._with_libraries(each) for each in launches])

    def take_turns(self, launches: Sequence[Launch], ready: str, turn_s: float) -> list[Launched]:
        launches = [self._with_libraries(each) for each in launches]
        return run_launches(self._session, launches, (ready, turn_s))

    def spare_cores(self) -> int:
        return len(self.machine.cores) - others_runnable(self._session.run("read_load").text)

    def stop(self) -> None:
        self._session.run('stop_launches "$session"')

    def settle(self) -> dict[str, float]:
        return self._conditions.settle()

    @contextmanager
    def tunnel(self) -> Iterator[Tunnel]:
        device_port = random.choice(_QUIET_PORTS)
        with self._session.link.forward(device_port) as local_port:
            yield Tunnel(local_port, device_port)

    def close(self) -> None:
        self._undo.close()

    def _with_libraries(self, launch: Launch) -> Launch:
        if folder := self._store.library_folders.get(launch.command[0]):
            return dataclasses.replace(launch, env={"LD_LIBRARY_PATH": folder, **launch.env})
        return launch
