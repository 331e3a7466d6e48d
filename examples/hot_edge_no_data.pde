# Nothing tells the temperature of the top edge, so any profile will do. pinnc does not pretend to solve this.
domain x in [0, 2], y in [0, 1]
field T
unknown edge(x)

lap(T) = 0
T = 20 on boundary except y = 1
T(x, 1) = edge(x)
