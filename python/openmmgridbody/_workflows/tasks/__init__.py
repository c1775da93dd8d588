"""Task identification, result storage and local execution for runSweep()."""
