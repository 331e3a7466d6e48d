# The density and viscosity of a fluid, from probes in its steady flow past a cylinder in a channel.
shape rod = disk([1, 0.45], 0.15)
domain (x, y) in rectangle([0, 4], [0, 1]) - rod
field u, v, p
unknown rho in [0, inf], mu in [0, inf]

rho*(u*u_x + v*u_y) = mu*lap(u) - p_x
rho*(u*v_x + v*v_y) = mu*lap(v) - p_y
u_x + v_y = 0
[u, v] = [4*y*(1 - y), 0] on x = 0
[u, v] = 0 on y = 0, y = 1, rod
mu*dn(u) = p on x = 4
dn(v) = 0 on x = 4
data "data/cylinder.csv" noise 0.005
