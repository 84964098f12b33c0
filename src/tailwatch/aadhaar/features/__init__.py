"""What the engines see: ratios for the reference, departures from expected counts for ours."""
