"""Model bundles: their format, and those that ship."""
