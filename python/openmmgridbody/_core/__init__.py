"""The C++ API with units and arrays."""
