"""From engine scores to what an auditor reads: risk, alerts, district swings and the audit."""
