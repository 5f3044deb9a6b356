"""Module, and the numbers that it holds."""
