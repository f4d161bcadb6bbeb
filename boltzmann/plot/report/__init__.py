"""Results as one HTML file each."""

from boltzmann.plot.report.pages import report

__all__ = ["report"]
