"""Where a request may go, what it holds, and how it is signed and verified."""
