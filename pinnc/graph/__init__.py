"""The compiler's intermediate form: real expressions as a graph in which equal parts are one node.

Sharing is why a trial function can be put into a fourth-order equation without the result exploding.
"""
