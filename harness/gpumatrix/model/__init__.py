"""Frozen types and closed enums for gpumatrix's words. No I/O."""
