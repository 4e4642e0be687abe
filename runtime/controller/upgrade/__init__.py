"""Moves the controllers from one release of Slurm to another."""
