"""Protein and RNA families. Reading alignments needs Biopython, from the extra ``sequences``."""

from boltzmann.sequences.alignment import DNA, PROTEIN, RNA, Alignment
from boltzmann.sequences.formats import read_parameters, write_fasta, write_parameters, write_scores
from boltzmann.sequences.reading import read_alignment
from boltzmann.sequences.similarity import clusters, weights

__all__ = [
    "DNA",
    "PROTEIN",
    "RNA",
    "Alignment",
    "clusters",
    "read_alignment",
    "read_parameters",
    "weights",
    "write_fasta",
    "write_parameters",
    "write_scores",
]
