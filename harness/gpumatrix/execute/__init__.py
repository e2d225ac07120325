"""Cells -> raw outcomes, on CPU and GPU slots. The only room that starts cases."""
