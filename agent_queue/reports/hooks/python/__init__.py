"""These hooks run in the project's Python, which may be as old as 3.7.

They use only the standard library.
"""
