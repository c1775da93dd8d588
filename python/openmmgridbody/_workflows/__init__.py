"""Reporters and sweeps."""
