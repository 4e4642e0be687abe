"""Judges each call of an instance or a function by the policies of its role."""
