"""Where a queue is kept. A store knows no rules."""
