"""The shapes of what the API takes and returns, whichever protocol carries them."""
