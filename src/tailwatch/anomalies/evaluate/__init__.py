"""The audit: anomalies planted in copies of the data, and who finds them."""
