"""A job, its webhook and its runs, and what a caller can do to them."""
