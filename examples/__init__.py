"""Short programs that use the `tercet` package."""
