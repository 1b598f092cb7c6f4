"""Runs other CUDA doctors on the cases of both labs, and scores what they print."""
