# A mass on a spring, let go from rest. Zero solves the equation too: only the start rules it out.
domain t in [0, 3]
let omega = 5

u'' = -omega^2*u
u(0) = 1
u'(0) = 0

exact u = cos(omega*t)
