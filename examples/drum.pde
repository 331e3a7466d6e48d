# An eigenvalue. The mode of a round drum that is nearest to the guess, with its size fixed by an integral.
domain (x, y) in disk([0, 0], 1)
unknown lambda ~ 30

-lap(u) = lambda*u
u = 0 on boundary
integral(u^2) = 1

exact lambda = 5.520078110286311^2  # from the second zero of the Bessel function J0
