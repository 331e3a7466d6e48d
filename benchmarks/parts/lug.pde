# A steel lug with a hole, clamped at one end and sheared at the other. Plane stress, in mm and MPa.
domain (x, y) in rectangle([0, 100], [0, 40]) - disk([60, 20], 10)
field u, v
let mu = 80000, lam = 70000
let sx = [lam*(u_x + v_y) + 2*mu*u_x, mu*(u_y + v_x)], sy = [mu*(u_y + v_x), lam*(u_x + v_y) + 2*mu*v_y]
let traction = [dot(sx, normal), dot(sy, normal)]
[div(sx), div(sy)] = 0
[u, v] = 0 on x = 0
traction = [0, -10] on x = 100
traction = 0 on boundary except x = 0, x = 100
