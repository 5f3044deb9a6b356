"""SciPy's names, for the functions that SciPy does not hand over to a Tensor."""
