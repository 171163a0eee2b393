"""Paddock on a machine of its users. tests/fresh has the long tests, in new roots."""
