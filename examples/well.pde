# A point source. A well off the centre of a round island draws the water table down.
domain (x, y) in disk([0, 0], R)
let R = 500, a = 200, transmissivity = 0.005, pumping = 0.02

transmissivity*lap(h) = pumping*delta(x - a)*delta(y)
h = 0 on boundary

exact h = pumping/(4*pi*transmissivity)*log(((x - a)^2 + y^2)/((a*x/R - R)^2 + (a*y/R)^2))
