"""Markov chains over a model's states."""
