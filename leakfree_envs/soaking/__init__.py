"""Tells whether any environment leaks: meters, scenarios, verdict, report."""
