"""Observe, plan, run and prove."""
