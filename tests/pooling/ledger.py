"""A stand-in for a native library that records what it makes and frees."""

from leakfree_envs import ResourcePool


class Handle:
    def __init__(self):
        self.times_destroyed = 0
        self.fails_in = None


class Ledger:
    def __init__(self):
        self.handles = []

    def pool(self, **options):
        return ResourcePool(self.create, self.destroy, self.reset, **options)

    def create(self):
        self.handles.append(Handle())
        return self.handles[-1]

    def reset(self, handle):
        assert handle.times_destroyed == 0
        if handle.fails_in == "reset":
            raise OSError("reset failed")

    def destroy(self, handle):
        handle.times_destroyed += 1
        if handle.fails_in == "destroy":
            raise OSError("destroy failed")

    def all_destroyed_once(self):
        return all(handle.times_destroyed == 1 for handle in self.handles)
