# Prandtl's stress function for a twisted bar of hexagonal section.
let h = sqrt(3)/2
domain (x, y) in polygon([1, 0], [0.5, h], [-0.5, h], [-1, 0], [-0.5, -h], [0.5, -h])
let torsion_constant = 2*integral(phi)

lap(phi) = -2
phi = 0 on boundary
