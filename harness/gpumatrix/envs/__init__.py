"""Combination -> lock -> environment. The only room that calls uv."""
