"""Kernels, pair sums, lattices, mixtures and bandwidths."""
