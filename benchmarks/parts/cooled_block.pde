# A quarter of a stepped block, heated from below and cooled through a bore.
shape bore = cylinder([0, 0, -1], [0, 0, 2], 0.4)
domain (x, y, z) in box([0, 1.5], [0, 1], [0, 1]) - box([0.9, 2], [-1, 2], [0.5, 2]) - bore
lap(T) = 0
dn(T) = 1 on z = 0
dn(T) = -5*T on bore
dn(T) = 0 on boundary except z = 0, bore
