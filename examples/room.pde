# A table. An unheated room follows the temperature outside, which was logged every three hours.
domain t in [0, 48]
table outside(t) = "data/weather.csv"
let lag = 5

lag*T' = outside(t) - T
T(0) = 18
