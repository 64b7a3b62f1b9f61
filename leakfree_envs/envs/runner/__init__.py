"""What the Box2D tasks share: the task interface, one env, a vector of them, and their views."""
