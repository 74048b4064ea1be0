"""Sampling any model."""
