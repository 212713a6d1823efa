"""This package reads a forge's issues, and writes back to them."""
