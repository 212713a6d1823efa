"""Running agents, and the code that they wrote, in the sandbox."""
