"""Plain values and array arithmetic that the readers, the builders and the public classes share."""
