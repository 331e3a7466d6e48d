# The same thermometers, and one more fact: the top edge has the same temperature all along.
domain x in [0, 2], y in [0, 1]
field T
unknown edge

lap(T) = 0
T = 20 on boundary except y = 1
T(x, 1) = edge
data "data/hot_edge.csv" noise 0.1
