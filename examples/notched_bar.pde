# A steel strip with a round notch in each edge, pulled at 100 MPa. In plane stress, in millimetres and newtons.
domain (x, y) in rectangle([-25, 25], [-10, 10]) - disk([0, 10], 4) - disk([0, -10], 4)
field u, v
let E = 210e3, nu = 0.3, pull = 100
let sxx = E/(1 - nu^2)*(u_x + nu*v_y), syy = E/(1 - nu^2)*(v_y + nu*u_x), sxy = E/(2 + 2*nu)*(u_y + v_x)
let von_mises = sqrt(sxx^2 - sxx*syy + syy^2 + 3*sxy^2)
let traction = [dot([sxx, sxy], normal), dot([sxy, syy], normal)]

div([sxx, sxy]) = 0
div([sxy, syy]) = 0
[u, sxy] = 0 on x = -25
v(-25, 0) = 0
traction = [pull, 0] on x = 25
traction = 0 on boundary except x = -25, x = 25
