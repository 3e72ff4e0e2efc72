"""What every other package uses: refusals, instants, ids, ETags and JSON."""
