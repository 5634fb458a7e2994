"""Random programs that are free of undefined behaviour, and their meaning in Python."""
