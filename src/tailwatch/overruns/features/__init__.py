"""What was known about a project at each of its reports. Nothing here looks ahead."""
