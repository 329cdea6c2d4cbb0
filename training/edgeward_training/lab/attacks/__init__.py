"""Attack scenes. Each is bounded, and aims only at servers that it starts in its own lab."""
