"""Tables and the site."""
