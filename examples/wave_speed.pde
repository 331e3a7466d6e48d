# The speed of waves along an uneven string, from what five receivers record.
domain x in [0, 1], t in [0, 1.5]
field u
unknown c(x) ~ 1 in [0, inf]

u_tt = c^2*u_xx
u(x, 0) = sin(pi*x)^3
u_t(x, 0) = 0
u = 0 on boundary
data "data/receivers.csv" noise 0.002

exact c = 1.2 - 0.3*exp(-((x - 0.6)/0.25)^2)
