# A complex field. At 20 kHz the current in a copper wire keeps to a skin. J is relative to its value at the surface.
domain r in [0, a]
complex field J
let a = 0.002, sigma = 5.8e7, mu0 = 4e-7*pi, omega = 2*pi*20e3

J'' + J'/r = 1j*omega*mu0*sigma*J
J'(0) = 0
J(a) = 1
