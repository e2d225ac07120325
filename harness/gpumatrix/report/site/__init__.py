"""The static site: it needs no server and makes no outside request."""
