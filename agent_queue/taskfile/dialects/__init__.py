"""The conventions of the tools that write task lists."""
