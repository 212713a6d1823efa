"""The one path from finished work to the merge train."""
