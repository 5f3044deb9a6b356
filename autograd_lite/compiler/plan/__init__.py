"""From a tape to a table of calls: simplify, fuse, and lay out memory."""
