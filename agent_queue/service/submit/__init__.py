"""This package is the one path from finished work to the merge train."""
