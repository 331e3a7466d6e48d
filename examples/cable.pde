# A Robin condition on a disk. A cable heats itself, and is cooled by air that is warmer above it than below.
domain (x, y) in disk([0, 0], R)
let R = 0.02, k = 0.5, h = 25, q = 5e4
let air = 20 + 8*y/R

k*lap(T) + q = 0
-k*dn(T) = h*(T - air) on boundary

exact T = 20 + q*R/(2*h) + q*(R^2 - x^2 - y^2)/(4*k) + 8*h*y/(k + h*R)
