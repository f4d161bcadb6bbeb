"""Read tables of two-valued columns as people save them, and answer in their coding."""
