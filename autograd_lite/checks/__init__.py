"""Ways to check a gradient, and to find where a NaN came from."""
