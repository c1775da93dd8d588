"""Loads the C++ libraries, and adapts OpenMM to them."""
