"""Executable reports that find the rare, costly cases in operational logs."""
