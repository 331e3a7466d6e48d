# A thrown ball, slowed by a drag that grows as the square of its speed. Units are SI.
domain t in [0, 3.5]
let g = 9.81, drag = 0.012
let speed = sqrt(x'^2 + y'^2)

x'' = -drag*speed*x'
y'' = -drag*speed*y' - g
x(0) = 0; x'(0) = 24
y(0) = 0; y'(0) = 20
