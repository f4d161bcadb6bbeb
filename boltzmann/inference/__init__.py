"""Questions put to one model: log Z, likelihoods, mean fields and missing cells."""
