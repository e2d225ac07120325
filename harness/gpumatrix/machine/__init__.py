"""What this host has. Never imports torch."""
