# The discharge coefficient of a hole, from the falling level. The noise is not stated, so it is estimated.
domain t in [0, 400]
let A = 0.5, a = 0.001, g = 9.81
unknown Cd in [0, 1]

A*h' = -Cd*a*sqrt(2*g*h)
h(0) = 1.5
data "data/tank.csv"
