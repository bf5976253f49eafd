"""An application on top of the research fleet. It imports nothing from foundry_fleet."""
