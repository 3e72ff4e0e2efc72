"""APIs that an organization has described, and what its agents may do with them."""
