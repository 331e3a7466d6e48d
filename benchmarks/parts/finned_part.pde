# A copper spreader with five fins, heated under its middle. T is the rise above the air.
shape base = rectangle([0, 0.05], [0, 0.004])
shape fins = rectangle([0.004, 0.006], [0, 0.03]) + rectangle([0.014, 0.016], [0, 0.03]) + rectangle([0.024, 0.026], [0, 0.03]) + rectangle([0.034, 0.036], [0, 0.03]) + rectangle([0.044, 0.046], [0, 0.03])
domain (x, y) in base + fins
div(390*grad(T)) = 0
390*dn(T) = (8e4 if 0.018 < x < 0.03 else 0) on y = 0
390*dn(T) = -80*T on boundary except y = 0
