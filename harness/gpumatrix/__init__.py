"""A GPU regression matrix for the PyTorch stack."""
