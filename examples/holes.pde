# A plate with a hot pipe through one hole. The other hole is empty, and lets no heat pass.
shape pipe = disk([0.6, 0.5], 0.15)
shape slot = ellipse([1.35, 0.55], [0.15, 0.25])
domain (x, y) in rectangle([0, 2], [0, 1]) - pipe - slot
let supply = integral(dn(T) on pipe)

lap(T) = 0
T = 90 on pipe
dn(T) = 0 on slot
T = 15 on boundary except pipe, slot
