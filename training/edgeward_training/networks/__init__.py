"""The three networks. Each is a stack of the few layers that `export` knows how to write."""
