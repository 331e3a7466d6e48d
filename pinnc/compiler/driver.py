"""The passes in order."""

from __future__ import annotations

from dataclasses import replace

from pinnc.compiler.analysis.peaks import merged, peaks_in_data
from pinnc.compiler.analysis.reach import with_reaches
from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.analysis.sizes import with_sizes
from pinnc.compiler.analysis.spectrum import from_data, with_operator
from pinnc.compiler.analysis.turning import past_turning_points
from pinnc.compiler.checks import check
from pinnc.compiler.enrichment.corners import corner_jumps
from pinnc.compiler.enrichment.echoes import echoes
from pinnc.compiler.enrichment.fronts import fronts
from pinnc.compiler.enrichment.kinks import kinks
from pinnc.compiler.enrichment.periodic import periodic_only
from pinnc.compiler.enrichment.sources import point_sources
from pinnc.compiler.evolution.construction import check_evolution, evolution_of
from pinnc.compiler.evolution.evolution import Evolution
from pinnc.compiler.evolution.starts import as_evolution
from pinnc.compiler.form.construction import form_of
from pinnc.compiler.form.form import Form, check_scope
from pinnc.compiler.form.parameters import without_parameters
from pinnc.compiler.gauge import with_gauges
from pinnc.compiler.lowering import lower_lines, lower_system
from pinnc.compiler.plan import Plan, plan_rows
from pinnc.compiler.scope import NEED_CELLS, NEED_SOLVER, refuse
from pinnc.compiler.statements import Lowered
from pinnc.compiler.transforms.flux_fields import with_fluxes_put_in
from pinnc.compiler.transforms.periods import with_periods
from pinnc.compiler.trial.choice import derive
from pinnc.system import System


def _settled(problem: Lowered, scales: Scales) -> Scales:
    # The operator is linearised about the sizes, and the sizes of derivatives follow from its roots: so twice.
    return with_sizes(problem, with_operator(problem, with_sizes(problem, scales)))


def derive_scales(problem: Lowered) -> Scales:
    return _settled(problem, replace(from_data(problem), peaks=merged([*problem.peaks, *peaks_in_data(problem)])))


def plan_problem(problem: Lowered) -> Plan:
    problem = with_gauges(problem)
    scales = derive_scales(problem)
    terms = [*kinks(problem), *point_sources(problem, scales), *fronts(problem, scales), *echoes(problem, scales)]
    enrichments = periodic_only(problem, scales, [*terms, *corner_jumps(problem, scales)])
    return plan_rows(problem, scales, enrichments, derive(problem, scales, enrichments))


def compile_form(system: System) -> Form:
    """For a solver on cells. Raises `NoWeakForm` if the problem is not one for them."""
    problem = lower_lines(system := with_periods(with_fluxes_put_in(with_reaches(system))))
    check_scope(system, problem)
    notes, whole = check(problem, bool(system.eigenproblem)), system.domain
    if whole.space != whole.names:
        problem = lower_lines(system := without_parameters(system))
    problem = with_gauges(replace(problem, notes=notes))
    return form_of(system, problem, _settled(problem, from_data(problem)), whole)


def compile_evolution(system: System) -> Evolution:
    """For the solver on time slabs. Raises `NoWeakForm` if the problem is not one for them."""
    check_evolution(lower_lines(causal := as_evolution(system := with_reaches(system), lower_lines(system))))
    problem = with_gauges(replace(lower_lines(causal), notes=check(lower_lines(system))))
    return evolution_of(causal, problem, with_sizes(problem, from_data(problem)))


def plan_system(system: System) -> Plan:
    refuse(
        system,
        (*NEED_SOLVER, *NEED_CELLS, "moving ends", "shapes with parameters", "events"),
        "cannot be compiled for one network",
    )
    problem = lower_system(past_turning_points(with_reaches(system)))
    return plan_problem(replace(problem, notes=check(problem)))
