"""The answer of `gpumatrix bisect`: in words for a terminal or an issue, and as JSON."""
