# A taut string, let go in the shape of its first and fourth modes.
domain x in [0, 1], t in [0, 1]
let c = 2

u_tt = c^2*u_xx
u(x, 0) = sin(pi*x) + sin(4*pi*x)/2
u_t(x, 0) = 0
u = 0 on boundary

exact u = sin(pi*x)*cos(c*pi*t) + sin(4*pi*x)*cos(4*c*pi*t)/2
