"""One function for each command. Its docstring is its help, and the lines that begin with `$` its examples."""
