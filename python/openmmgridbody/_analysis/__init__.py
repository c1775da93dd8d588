"""Measurements from trajectories, and plots."""
