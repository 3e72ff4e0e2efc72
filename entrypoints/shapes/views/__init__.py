"""What responses hold. Each shape is a TypedDict, beside the function that fills it."""
