"""The ``boltzmann`` command."""
