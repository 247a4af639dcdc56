"""Models that are a weighted sum of kernels: support vector machines and radial basis function networks."""
