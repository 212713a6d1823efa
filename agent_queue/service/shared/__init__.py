"""What a queue needs when several machines share it."""
