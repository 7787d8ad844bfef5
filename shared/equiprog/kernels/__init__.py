"""SIMD vectors, matrix products, Adam and the compile cache: the only user of Numba's internals."""
