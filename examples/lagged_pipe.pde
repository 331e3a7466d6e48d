# Two materials. A steel pipe inside its lagging: the temperature and the heat flux are continuous where they meet.
shape bore = disk([0, 0], r0)
shape steel = disk([0, 0], r1)
domain (x, y) in disk([0, 0], r2) - bore
let r0 = 0.04, r1 = 0.06, r2 = 0.1, k_steel = 15, k_lagging = 0.5
let k = k_steel if inside(steel) else k_lagging

div(k*grad(T)) = 0
T = 150 on bore
T = 25 on boundary except bore

let r = sqrt(x^2 + y^2), flow = 125/(log(r1/r0)/k_steel + log(r2/r1)/k_lagging)
exact T = 150 - flow*log(r/r0)/k_steel if inside(steel) else 25 + flow*log(r2/r)/k_lagging
