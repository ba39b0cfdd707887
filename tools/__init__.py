"""Commands for the project's developers. `./dev` runs them."""
