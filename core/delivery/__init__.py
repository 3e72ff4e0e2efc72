"""What becomes of an occurrence: preconditions, catch-up, attempts, retries and steering."""
