# The temperature along the top edge of a plate, from eighteen thermometers inside it.
domain x in [0, 2], y in [0, 1]
field T
unknown edge(x)

lap(T) = 0
T = 20 on boundary except y = 1
T(x, 1) = edge(x)
data "data/hot_edge.csv" noise 0.1
