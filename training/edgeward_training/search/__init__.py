"""The four optimisers, and the search over network settings that they drive."""
