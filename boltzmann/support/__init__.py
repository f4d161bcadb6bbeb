"""Argument checks, files, noise and jobs: nothing here knows what a model is."""
