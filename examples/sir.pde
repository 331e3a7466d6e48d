# An epidemic: the susceptible, infected and recovered parts of a population, day by day.
domain t in [0, 80]
let beta = 0.4, gamma = 0.125

S' = -beta*S*I
I' = beta*S*I - gamma*I
R' = gamma*I
S(0) = 0.995; I(0) = 0.005; R(0) = 0
