"""What explains an error and what would lower it: modes, findings and forecasts."""
