"""One module per resource kind: its shape, its comparison and its writes."""
