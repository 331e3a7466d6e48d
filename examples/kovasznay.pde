# Kovasznay's flow: the steady wake of a row of bars, at a Reynolds number of 40.
domain x in [-0.5, 1], y in [-0.5, 1.5]
field u, v, p
let nu = 1/40
let decay = 1/(2*nu) - sqrt(1/(4*nu^2) + 4*pi^2), wake = exp(decay*x)
let U = 1 - wake*cos(2*pi*y), V = decay/(2*pi)*wake*sin(2*pi*y)

u*u_x + v*u_y = nu*lap(u) - p_x
u*v_x + v*v_y = nu*lap(v) - p_y
u_x + v_y = 0
[u, v] = [U, V] on boundary
p(0, 0) = 0

exact u = U
exact v = V
exact p = (1 - wake^2)/2
