"""The agent CLIs: for each, how it is started, what it keeps, and how its output is read."""
