# The modulus of a beam, from seven dial gauges and two inclinometers. It needs no first guess.
domain x in [0, L]
let L = 5, I = 2e-5, q = 4e3
let slope = w_x, moment = -E*I*w_xx, shear = moment_x
unknown E

E*I*w_xxxx = q
w = 0 on boundary
w_xx = 0 on boundary
data "data/beam.csv" noise w = 1e-4, slope = 5e-5
