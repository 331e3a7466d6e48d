# Water leaves a tank of section A through a hole of section a, by Torricelli's law. Units are SI.
domain t in [0, 400]
let A = 0.5, a = 0.001, Cd = 0.61, g = 9.81, h0 = 1.5

A*h' = -Cd*a*sqrt(2*g*h)
h(0) = h0

exact h = (sqrt(h0) - Cd*a/A*sqrt(g/2)*t)^2
