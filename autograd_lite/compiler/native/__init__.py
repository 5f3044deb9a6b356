"""From steps to machine code, and the native loop that runs it."""
