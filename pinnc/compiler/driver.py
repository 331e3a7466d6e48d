"""The passes in order."""

from __future__ import annotations

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.analysis.sizes import with_sizes
from pinnc.compiler.analysis.spectrum import from_data, with_operator
from pinnc.compiler.lowering import lower_system
from pinnc.compiler.plan import Plan, plan_rows
from pinnc.compiler.statements import Lowered
from pinnc.compiler.trial.choice import derive
from pinnc.system import System


def derive_scales(problem: Lowered) -> Scales:
    # The operator is linearised about the sizes, and the sizes of derivatives follow from its roots: so twice.
    return with_sizes(problem, with_operator(problem, with_sizes(problem, from_data(problem))))


def plan_problem(problem: Lowered) -> Plan:
    scales = derive_scales(problem)
    local = []
    return plan_rows(problem, scales, local, derive(problem, scales, local))


def plan_system(system: System) -> Plan:
    return plan_problem(lower_system(system))
