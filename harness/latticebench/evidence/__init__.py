"""Tests of whether configurations are what they claim to be."""
