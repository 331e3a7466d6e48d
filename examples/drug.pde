# How fast the body clears a drug, from seven blood samples after an injection.
domain t in [0, 24]
unknown k
let half_life = log(2)/k

C' = -k*C
C(0) = 20
data "data/drug.csv" with t = "Hours", C = "Concentration (mg/L)" noise 0.25
