"""The MCP server: a thin front end to the services."""
