"""Meters, the verdict on their readings and the reports, and the three tools built on them."""
