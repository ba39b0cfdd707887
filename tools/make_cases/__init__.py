"""The generators of tests/cases."""
