"""What must not have changed for a recording to be used again."""
