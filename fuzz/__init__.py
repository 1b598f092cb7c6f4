"""Fuzz targets for every parser of whycuda's own. docs/limits.md says how to run them."""
