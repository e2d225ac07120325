"""Real parts for the tests: a package index, tiny wheels, and the command as a user runs it."""
