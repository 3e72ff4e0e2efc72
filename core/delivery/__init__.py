"""What becomes of an occurrence: catch-up, attempts, steering, inboxes and watches."""
