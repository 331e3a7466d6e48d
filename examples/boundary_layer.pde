# A small factor on the highest derivative makes a layer of width eps at x = 0.
domain x in [0, 1]
let eps = 0.002

eps*u'' + (1 + eps)*u' + u = 0
u(0) = 0
u(1) = 1

exact u = (exp(-x) - exp(-x/eps))/(exp(-1) - exp(-1/eps))
