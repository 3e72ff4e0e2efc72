"""Domain, ports and use cases. No I/O, threads, wall clock or framework."""
