# A silicon chip under a copper cooler with three fins, in a stream of air. `removed` is the heat per metre of depth.
shape die = rectangle([-0.004, 0.004], [-0.002, 0])
shape base = rectangle([-0.012, 0.012], [0, 0.002])
shape fins = rectangle([-0.012, -0.011], [0, 0.012]) + rectangle([-0.0005, 0.0005], [0, 0.016]) + rectangle([0.011, 0.012], [0, 0.012])
domain (x, y) in die + base + fins
let k = 130 if y < 0 else 390, power = 2e7 if y < 0 else 0, h = 80, air = 25
let removed = integral(h*(T - air) on boundary)

div(k*grad(T)) + power = 0
-k*dn(T) = h*(T - air) on boundary
