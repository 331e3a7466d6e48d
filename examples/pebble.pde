# Steady flow past an oval pebble in a channel. The fluid behind it turns back.
shape pebble = ellipse([1, 0.47], [0.15, 0.2])
domain (x, y) in rectangle([0, 3], [0, 1]) - pebble
field u, v, p
let nu = 0.02, speed = sqrt(u^2 + v^2)
let drag = integral(p*dot(normal, [1, 0]) - nu*dn(u) on pebble)

u*u_x + v*u_y + p_x = nu*lap(u)
u*v_x + v*v_y + p_y = nu*lap(v)
u_x + v_y = 0
[u, v] = [4*y*(1 - y), 0] on x = 0
[u, v] = 0 on y = 0, y = 1, pebble
nu*[u_x, v_x] = [p, 0] on x = 3
