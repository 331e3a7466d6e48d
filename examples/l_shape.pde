# Heat flows round a bend between insulated walls. Its flux is infinite at the inner corner.
domain (x, y) in polygon([0, 0], [3, 0], [3, 1], [1, 1], [1, 2], [0, 2])
let flow = integral(dn(T) on y = 2)

lap(T) = 0
T = 1 on y = 2
T = 0 on x = 3
dn(T) = 0 on boundary except y = 2, x = 3
