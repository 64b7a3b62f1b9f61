"""Our own solver, which steps many small worlds at once and equals Box2D 2.3.0 to the bit.

Kernels use it through engine.h. docs/reference/batch-engine.md explains the step.
"""

from leakfree_envs.engines.batch.storage import lend_storage

__all__ = ["lend_storage"]
