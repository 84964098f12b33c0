"""The sentences and tables of the Aadhaar and counts reports."""
