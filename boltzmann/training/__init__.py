"""Fitting parameters to data: one loop for every graph and device."""
