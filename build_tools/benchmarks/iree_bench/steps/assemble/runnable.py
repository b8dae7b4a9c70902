"""What the steps hand over to the tree."""

from typing import NamedTuple

from iree_bench.steps.assemble.arithmetic import Arithmetic
from iree_bench.steps.compile.step import Compiled
from iree_bench.steps.models.data import Reference
from iree_bench.steps.models.entry_point import Value
from iree_bench.steps.models.prepare import Prepared
from iree_bench.suite.plan import Model, Module


class ForBaselines(NamedTuple):
    """The values in the model's own types, whatever the flags made of them."""

    inputs: list[Value]
    reference: Reference | None
    arithmetic: Arithmetic


class Runnable(NamedTuple):
    """A module with all that its cases need."""

    model: Model
    module: Module
    prepared: Prepared
    compiled: Compiled
    function: str
    inputs: list[Value]
    reference: Reference | None
    results: list[str] | None = None  # Their types, if they are known.
    for_baselines: ForBaselines | None = None
