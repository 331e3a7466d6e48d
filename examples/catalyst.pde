# A range of a parameter. One solution gives the reactant in a porous slab at every Thiele modulus.
domain x in [0, 1]
vary phi in [0.5, 6]
let effectiveness = integral(c)

c_xx = phi^2*c
c_x(0) = 0
c(1) = 1

exact c = cosh(phi*x)/cosh(phi)
