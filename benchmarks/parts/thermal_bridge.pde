# A steel channel crosses the insulation of a wall.
domain x in [0, 0.6], y in [0, 0.14]
shape steel = rectangle([0.28, 0.33], [0.02, 0.12]) - rectangle([0.282, 0.34], [0.022, 0.118])
let k = 50 if inside(steel) else 0.035 if 0.02 < y < 0.12 else 0.25
div(k*grad(T)) = 0
k*dn(T) = 8*(20 - T) on y = 0
k*dn(T) = -25*T on y = 0.14
dn(T) = 0 on x = 0, x = 0.6
