# A half-line. Ions screen a charged wall; x is in Debye lengths, and psi in thermal voltages.
domain x in [0, inf]
let wall = 3

psi'' = sinh(psi)
psi(0) = wall
psi(inf) = 0

let tail = tanh(wall/4)*exp(-x)
exact psi = 2*log((1 + tail)/(1 - tail))
