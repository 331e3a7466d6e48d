# Two round and two square inclusions that conduct a hundred times better than the matrix.
domain x in [0, 1], y in [0, 1]
shape round = disk([0.27, 0.3], 0.15) + disk([0.72, 0.7], 0.18)
shape square = rectangle([0.6, 0.85], [0.12, 0.37]) + rectangle([0.15, 0.4], [0.6, 0.85])
div((100 if inside(round) or inside(square) else 1)*grad(T)) = 0
T = x on x = 0, x = 1
dn(T) = 0 on y = 0, y = 1
