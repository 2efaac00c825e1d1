"""The benchmark driver: `make bench`."""
