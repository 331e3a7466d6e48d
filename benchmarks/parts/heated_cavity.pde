# Water in a cavity with a hot and a cold wall, at a Rayleigh number of 5e4.
domain x in [0, 1], y in [0, 1]
field u, v, T, p
let Pr = 7, Ra = 5e4
(u*u_x + v*u_y)/Pr + p_x = lap(u)
(u*v_x + v*v_y)/Pr + p_y = lap(v) + Ra*T
u_x + v_y = 0
u*T_x + v*T_y = lap(T)
[u, v] = 0 on boundary
T = 0.5 - x on x = 0, x = 1
dn(T) = 0 on y = 0, y = 1
integral(p) = 0
