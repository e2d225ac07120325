"""The search over releases and commits."""
