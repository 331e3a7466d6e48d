# Only the infected are counted. Both rates follow, and so do the two groups that nobody saw.
domain t in [0, 80]
unknown beta in [0, inf], gamma in [0, inf]
let R0 = beta/gamma

S' = -beta*S*I
I' = beta*S*I - gamma*I
R' = gamma*I
S(0) = 0.995; I(0) = 0.005; R(0) = 0
data "data/sir.csv" noise 0.008
