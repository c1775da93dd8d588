"""File formats. Readers return plain data."""
