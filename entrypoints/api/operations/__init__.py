"""Each operation: authorize, validate, call the use case, render."""
