"""Builds the data of body types from structures and meshes. docs/building.md states the physics.

`molecules` reads a Molecule, and `meshes` reads a Solid. `surface`, `electrostatics` and `hydrodynamics` each
compute one property, and `recipes` assembles the properties into a BodyTypeData.
"""
