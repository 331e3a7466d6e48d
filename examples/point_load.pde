# A point load on a steel beam that is clamped at both ends. The shear jumps under it.
domain x in [0, L]
let L = 3, EI = 2e6, P = 8e3, a = 1, b = L - a
let moment = -EI*w_xx, shear = moment_x

EI*w_xxxx = P*delta(x - a)
w = 0 on boundary
w_x = 0 on boundary

exact w = P/(6*EI)*(b^2*x^2*(3*a*L - (3*a + b)*x)/L^3 + max(x - a, 0)^3)
