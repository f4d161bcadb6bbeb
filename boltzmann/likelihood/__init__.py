"""Partition functions and likelihoods."""
