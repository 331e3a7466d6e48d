"""Systems of first order, in which a flux is a field of its own."""

import pinnc


def solved_on(stage, text, tol):
    solution = pinnc.solve(text, tol=tol)
    assert solution.result.history[-1].stage == stage
    assert max(solution.true_errors.values()) < 2 * tol


def test_a_flux_that_is_singular_at_a_corner_has_its_own_estimate():
    text = """
        domain (x, y) in rectangle([-1, 1], [-1, 1]) - rectangle([0, 1], [-1, 0])
        field p; vector field q
        let w = (x^2 + y^2)^(1/3)*sin(2*atan2(-x - y, y - x)/3 + pi/2)
        q + grad(p) = 0; div(q) = 0; p = w on boundary
        exact p = w; exact q = -grad(w)"""
    solved_on("cells", text, 3e-3)


def test_a_condition_may_give_the_flux_through_a_wall_of_two_layers():
    text = """
        domain x in [0, 1], t in [0, 1]; field T, q
        let k = 1 if x < 0.4 else 0.1, w = (x if x < 0.4 else 10*x - 3.6)*sin(5*t) + sin(9*t)*(x - 0.4)^2*cos(6*x)
        q = -k*T_x; T_t + q_x = w_t - diff(k*w_x, x)
        T(0, t) = w(0, t); q(1, t) = -0.1*w_x(1, t); T(x, 0) = 0
        exact T = w; exact q = -k*w_x"""
    solved_on("slabs", text, 1e-6)
