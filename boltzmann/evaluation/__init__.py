"""Models against data, and against each other."""
