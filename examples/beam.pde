# A steel beam rests on two supports and carries an even load. Units are SI, and w points down.
domain x in [0, L]
let L = 5, E = 200e9, I = 2e-5, q = 4e3
let slope = w_x, moment = -E*I*w_xx, shear = moment_x

E*I*w_xxxx = q
w = 0 on boundary
moment = 0 on boundary

exact w = q*x*(L^3 - 2*L*x^2 + x^3)/(24*E*I)
