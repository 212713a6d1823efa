"""The board and the HTTP API: a thin face on the services."""
