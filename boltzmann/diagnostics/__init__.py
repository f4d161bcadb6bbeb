"""Whether chains have mixed, and whether a model matches the data."""
