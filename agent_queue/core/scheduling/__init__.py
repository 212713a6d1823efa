"""Which task goes to whom, and when."""
