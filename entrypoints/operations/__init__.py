"""The operations that REST and MCP share. Each authorizes, validates, acts and renders."""
