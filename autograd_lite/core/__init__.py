"""The engine, on NumPy alone. Read it in this order: op, rules, hooks, buffer, graph, tensor, value."""
