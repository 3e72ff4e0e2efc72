"""What every process starts from: settings, keys, logs and the container."""
