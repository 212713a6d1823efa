"""Reading a forge's issues, and writing back to them."""
