"""The tonnes that each expected vessel call will discharge and load."""
