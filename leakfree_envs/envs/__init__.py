"""The tasks: their rules, their rewards and what their scenes hold."""
