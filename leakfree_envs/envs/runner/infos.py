"""A vector's infos as Gymnasium has them: beside each key, `_key` marks the envs that have it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Infos = dict[str, Any]


def infos_from(
    count: int, key: str | None, flags: Array | None, ended: list[tuple[int, Array]]
) -> Infos:
    """`flags` and `ended` are what a batch's step gives."""

    def among(envs: Array) -> Infos:
        if flags is None or not (marked := envs & (flags >= 0)).any():
            return {}
        return {f"{key}": marked & (flags == 1), f"_{key}": marked}

    was_reset, finals = np.zeros(count, np.bool_), np.full(count, None)
    for index, observation in ended:
        was_reset[index], finals[index] = True, observation
    infos = among(~was_reset)
    if ended:
        infos["final_obs"], infos["_final_obs"] = finals, was_reset
        infos["final_info"], infos["_final_info"] = among(was_reset), was_reset.copy()
    return infos
