"""Teaching an agent or its client to use the queue."""
