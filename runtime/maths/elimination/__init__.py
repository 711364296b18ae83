"""The elimination in numpy: it packs the programs' sums, runs the pilot and draws group effects.

A block is the random terms of one grouping factor, and a nest is a list of blocks, finest first,
whose levels each lie within one level of the next, their parent. The elimination integrates the
effects out block by block. What is left at the end concerns only the fixed columns and y.
Lambda is a triangular factor of the covariance of one level's effects.
"""
