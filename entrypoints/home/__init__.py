"""Starting and stopping the user's own service, and keeping it running."""
