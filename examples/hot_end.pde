# One end of a cold aluminium bar is put in boiling water, so the temperature jumps there. The other is insulated.
domain x in [0, L], t in [0, 120]
let L = 0.15, alpha = 9.7e-5

T_t = alpha*T_xx
T(x, 0) = 20
T(0, t) = 100
T_x(L, t) = 0

# The front and its reflections; the next one is below 1e-14.
let front(d) = erfc(d/sqrt(4*alpha*t))
let pair(n) = front(2*n*L + x) + front(2*(n + 1)*L - x)
exact T = 20 + 80*(pair(0) - pair(1) + pair(2) - pair(3))
