# Burgers' equation: a sine wave steepens into a front that only a little viscosity keeps smooth.
domain x in [-1, 1], t in [0, 1]
let nu = 0.01/pi

u_t + u*u_x = nu*u_xx
u(x, 0) = -sin(pi*x)
u = 0 on boundary
