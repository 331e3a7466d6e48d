# A clamped plate under a load that grows along it.
domain x in [0, 1.5], y in [0, 1]
lap(lap(w)) = 1 + x
w = 0 on boundary
dn(w) = 0 on boundary
