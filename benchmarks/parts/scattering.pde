# The wave that a soft dart scatters, in a disk that is 8 wavelengths across.
shape dart = polygon([-0.35, 0], [0.3, -0.25], [0.1, 0.02], [0.25, 0.3])
domain (x, y) in disk([0, 0], 1) - dart
complex field p
lap(p) + 25^2*p = 0
p = -exp(25j*x) on dart
dn(p) = 25j*p on boundary except dart
