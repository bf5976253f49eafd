"""Infrastructure as code for fleets of Microsoft Foundry agents."""
