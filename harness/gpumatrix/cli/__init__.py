"""One small file for each command: parse, call, print. Heavy imports happen inside the commands."""
