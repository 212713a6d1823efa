"""What is stored. Records are immutable, so that stores can cache them and see what changed."""
