"""Which couplings are real: their errors, and a sparse network that keeps only those."""
