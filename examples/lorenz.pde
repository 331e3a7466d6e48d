# Lorenz's chaos. An early error grows exponentially, and the estimate carries it to the end.
domain t in [0, 15]
let sigma = 10, rho = 28, beta = 8/3

x' = sigma*(y - x)
y' = x*(rho - z) - y
z' = x*y - beta*z
x(0) = -5; y(0) = -7; z(0) = 20
