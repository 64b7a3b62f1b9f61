"""Turns a rule's dict of arrays, with a row for each world, into Gymnasium's infos."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Infos = dict[str, Any]
Flags = NDArray[np.bool_]

_LIKE_PYTHONS = (np.bool_, np.int64, np.float64, np.str_)


def add_infos(infos: Infos, envs: Flags, columns: Infos) -> Infos:
    """A vector's: nothing for the other envs, and beside each key `_key` to mark these."""
    for key, values, marked in _given(columns, envs) if columns else ():
        if isinstance(values, dict):
            add_infos(infos.setdefault(key, {}), marked, values)
        else:
            if key not in infos:
                is_number = values.dtype.kind not in "USO"
                infos[key] = np.zeros_like(values) if is_number else np.full(values.shape, None)
            infos[key] = infos[key].astype(np.result_type(infos[key], values), copy=False)
            infos[key][marked] = values[marked]
        infos[f"_{key}"] = marked | infos.get(f"_{key}", False)
    return infos


def only_info(columns: Infos, chosen: Flags) -> Infos:
    """That of the one env that is chosen."""
    info: Infos = {}
    for key, values, _ in _given(columns, chosen) if columns else ():
        if isinstance(values, dict):
            info[key] = only_info(values, chosen)
        else:
            value = values[chosen.argmax()]
            info[key] = value.item() if isinstance(value, _LIKE_PYTHONS) else value
    return info


def _given(columns: Infos, envs: Flags) -> Iterator[tuple[str, Any, Flags]]:
    """Each key that some of those envs have. A rule's `_key` marks which."""
    for key, values in columns.items():
        if not (isinstance(key, str) and key.startswith("_") and key[1:] in columns):
            marked = envs & columns[f"_{key}"].astype(np.bool_) if f"_{key}" in columns else envs
            if marked.any():
                yield key, values, marked
