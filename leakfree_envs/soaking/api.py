from leakfree_envs.testing import SoakResult

__all__ = ["SoakResult"]
