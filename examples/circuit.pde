# An integral with a moving limit. A battery is switched on to a coil, a resistor and a capacitor in series.
domain t in [0, 0.01]
let L = 0.05, R = 40, C = 4e-6, V = 12
let charge = integral(i(s), s, 0, t)

L*i' + R*i + charge/C = V
i(0) = 0

let damping = R/(2*L), omega = sqrt(1/(L*C) - damping^2)
exact i = V/(L*omega)*exp(-damping*t)*sin(omega*t)
