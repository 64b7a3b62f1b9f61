"""What a torch tensor keeps alive from C++, where a walk of Python's objects can't follow.

Like `heap_walk`, it needs only the standard library.
"""

import sys
from collections.abc import Callable
from typing import Any

_NO_NUMBER = 2**63  # or more: the node of a leaf, such as a weight
_MOST_LINKS = 100_000


def is_tensor(thing: object) -> bool:
    """Not of a subclass of the user's, whose `__torch_function__` would run."""
    for module, name in (("torch", "Tensor"), ("torch.nn.parameter", "Parameter")):
        if type(thing) is getattr(sys.modules.get(module), "__dict__", {}).get(name):
            return True
    return False


def tensor_sizer() -> Callable[[Any], int]:
    """A view keeps its whole storage. Each storage counts for the first tensor that is sized."""
    owners: dict[int, int] = {}

    def size(tensor: Any) -> int:
        try:
            storage = tensor.untyped_storage()
            is_owner = owners.setdefault(storage.data_ptr(), id(tensor)) == id(tensor)
            return object.__sizeof__(tensor) + int(storage.nbytes()) * is_owner
        except (RuntimeError, AttributeError, TypeError):  # a sparse one, say
            return object.__sizeof__(tensor)

    return size


def graph_number(node: Any) -> int | None:
    """Autograd numbers the nodes of its graphs in the order that it makes them."""
    number = node._sequence_nr() if hasattr(node, "_sequence_nr") else _NO_NUMBER
    return number if 0 <= number < _NO_NUMBER else None


def links_back(tensor: Any, to: int) -> int:
    """The steps down its graph to a node numbered `to` or less. 0 if it has none so old."""
    node = tensor.grad_fn
    for links in range(_MOST_LINKS):
        if (graph_number(node) or 0) <= to:
            return links
        inputs = [one for one, _ in node.next_functions if graph_number(one) is not None]
        if not inputs:
            return 0
        node = min(inputs, key=lambda one: graph_number(one) or 0)
    return _MOST_LINKS
