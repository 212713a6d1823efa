"""The gate before landing."""
