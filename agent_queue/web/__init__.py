"""The board and the HTTP API: a thin front end to the services."""
