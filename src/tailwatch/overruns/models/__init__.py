"""The rules of thumb, the reference model and the recommended model."""
