"""Ways to get the gradient. Each is a value, whose estimator holds the state of one run."""
