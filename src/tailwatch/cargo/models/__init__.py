"""The methods. Each learns from one set of calls and predicts another."""

TREATMENTS = ("plain", "smogn", "lds", "smogn_lds")  # of the reference's training calls
