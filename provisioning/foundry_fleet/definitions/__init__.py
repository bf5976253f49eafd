"""From the user's files to the desired state, offline."""
