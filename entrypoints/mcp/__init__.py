"""The same operations as REST, as Model Context Protocol tools."""
