"""Which of a graph's devices are this process's CPUs."""

import functools
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from frit._tf.graphs import RESOURCE, Node

LOCALHOST = tf.DeviceSpec(job="localhost", task=0)


class Devices:
    """For a graph that runs in the task `local` under a `ConfigProto`, and has its variables on these devices."""

    def __init__(self, local: tf.DeviceSpec, config: Any, variables: Iterable[str], default: str = "") -> None:
        has_gpu = config.device_count.get("GPU", 1) and tf.config.get_visible_devices("GPU")
        self._moves_to_cpu = config.allow_soft_placement and not has_gpu
        self._local = local.replace(replica=0, device_type="GPU" if has_gpu else "CPU", device_index=0)
        self._default = self._local.make_merged_spec(tf.DeviceSpec.from_string(default))
        self._complete = functools.cache(self._default_for)
        self._homes = sorted({self._complete(each) for each in variables})

    def _default_for(self, device: str) -> str:
        spec = tf.DeviceSpec.from_string(device)
        if spec.job not in (None, self._default.job) and spec.task is None:
            spec = spec.replace(task=0)
        spec = self._default.make_merged_spec(spec)
        if spec.device_type == "GPU" and self._moves_to_cpu:
            spec = spec.replace(device_type="CPU", device_index=0)
        return str(spec.to_string())

    def _is_local(self, device: str) -> bool:
        return device.startswith(f"/job:{self._local.job}/replica:0/task:{self._local.task}/device:CPU:")

    def of(self, node: Node) -> str:
        return self._complete(node.proto.device)

    def _remote(self, devices: Iterable[str]) -> str | None:
        return next((f"it needs {each}" for each in devices if not self._is_local(each)), None)

    def obstacle_to_call(self, device: str) -> str | None:
        """Why a function that is called on this device cannot run on Frit."""
        return self._remote([self._complete(device), *self._homes])

    def obstacle(self, node: Node) -> str | None:
        """Why this op cannot join a cluster. TensorFlow puts an op on a variable where the variable is."""
        if not any(dtype == RESOURCE for _, _, dtype in node.places(node.signature.input_arg)):
            return self._remote([self.of(node)])
        return "there are variables on several devices" if self._homes[1:] else self.obstacle_to_call(node.proto.device)
