"""The operations over plain HTTP, and the documents that describe them."""
