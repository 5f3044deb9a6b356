"""Run the function once on stand-ins, and keep a tape of its operations."""
