# A membrane under a rippled load, with a rim that is not flat.
domain x in [0, 1], y in [0, 1]
let load = 13*pi^2*sin(2*pi*x)*sin(3*pi*y) - (x^2 + y^2)*exp(x*y)

-lap(u) = load
u = exp(x*y) on boundary

exact u = sin(2*pi*x)*sin(3*pi*y) + exp(x*y)
