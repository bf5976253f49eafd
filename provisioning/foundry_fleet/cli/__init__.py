"""Arguments in, text out: the only layer that prints."""
