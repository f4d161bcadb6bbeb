"""Defaults, trial runs and checks, which wrap the plain loop from outside."""
