"""The hierarchical force layout.

Each open group is laid out alone, in two steps that keep a diagram steady. Its *arrangement* (the row of each child,
and the order within each row) follows from the wiring only, top down. Its *geometry* follows from the arrangement and
the children's sizes, bottom up. Opening a group changes sizes, and so can never change an order.
"""
