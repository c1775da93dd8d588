"""Units, cell geometry and file handling, which every layer uses."""
