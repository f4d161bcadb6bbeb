"""Models, their exact sums, their files and their forms in other libraries."""
