"""Graphs, unit types, states and rows: plain values with no parameters."""
