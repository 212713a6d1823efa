"""The stored records. They are immutable, so that stores can cache them and see what changed."""
