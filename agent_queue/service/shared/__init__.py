"""This package does what a queue needs when several machines share it."""
