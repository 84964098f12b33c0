"""The methods. Each learns from one set of calls and predicts another."""
