"""Converts a structure file or a Topology to atoms with masses and charges."""
