"""Who may do what: organizations, members, services, their keys and their workspaces."""
