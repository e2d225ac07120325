"""Runs inside the environment under test: standard library and pytest only, Python 3.9+."""
