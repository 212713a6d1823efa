"""One function for each command. Its docstring is its help, and its epilog has the examples."""
