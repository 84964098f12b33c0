"""Early warning of cost and schedule overruns, from periodic project reports."""
