"""Abnormal Aadhaar update activity, by pincode and day."""
