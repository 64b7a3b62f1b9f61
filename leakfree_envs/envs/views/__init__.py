"""What users hold in place of Gymnasium's bodies, vectors and lists, on either engine.

Whatever is done to one has the effect that it has in Gymnasium, or is refused.
"""
