"""Phases, devices, and what is saved, logged and reported."""
