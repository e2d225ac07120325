"""The store, and what is derived from it."""
