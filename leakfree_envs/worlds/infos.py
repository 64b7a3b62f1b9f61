"""Turns a rule's dict of arrays, with a row for each world, into Gymnasium's infos."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Infos = dict[str, Any]


def add_infos(infos: Infos, envs: NDArray[np.bool_], columns: Infos) -> Infos:
    """A vector's: zeros for the other envs, and beside each key `_key` to mark these."""
    for key, values in columns.items() if columns and envs.any() else ():
        if isinstance(values, dict):
            add_infos(infos.setdefault(key, {}), envs, values)
        else:
            merged = infos.get(key, np.zeros_like(values))
            infos[key] = merged.astype(np.result_type(merged, values), copy=False)
            infos[key][envs] = values[envs]
        infos[f"_{key}"] = envs | infos.get(f"_{key}", False)
    return infos


def only_info(columns: Infos, row: int = 0) -> Infos:
    """A single env's."""
    info: Infos = {}
    for key, values in columns.items():
        if isinstance(values, dict):
            info[key] = only_info(values, row)
        else:
            info[key] = values.item(row) if values.ndim == 1 else values[row]
    return info
