"""From readings to a verdict: pure functions, which measure nothing."""
