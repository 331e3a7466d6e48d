# A camera sees a ball for the first 0.9 s. The law of motion gives the launch, and the rest of the flight.
domain t in [0, 3.5]
let g = 9.81, drag = 0.012, sigma = 0.3
let speed = sqrt(x'^2 + y'^2)
unknown vx, vy

x'' = -drag*speed*x'
y'' = -drag*speed*y' - g
x(0) = 0; x'(0) = vx
y(0) = 0; y'(0) = vy
data "data/projectile.csv" noise sigma
