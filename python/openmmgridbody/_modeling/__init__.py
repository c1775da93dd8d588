"""The construction of a Simulation from body types, including the placement of bodies."""
