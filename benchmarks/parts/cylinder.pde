# Flow in a channel past a cylinder that is off its middle, at a Reynolds number of 20.
domain (x, y) in rectangle([0, 5], [0, 1]) - disk([0.8, 0.45], 0.15)
field u, v, p
let nu = 0.01
u*u_x + v*u_y + p_x = nu*lap(u)
u*v_x + v*v_y + p_y = nu*lap(v)
u_x + v_y = 0
[u, v] = [4*y*(1 - y), 0] on x = 0
[u, v] = 0 on boundary except x = 0, x = 5
[nu*u_x - p, v_x] = 0 on x = 5
