"""Reads the plans that a dump holds."""

import math
import re


def whole_passes(plan, elements):
    """The steps that write so many elements, except updates in place."""
    for line in plan.splitlines():
        copy, made = re.search(r"copy (\d+) bytes", line), re.findall(r"tensor<([\dx]+)xf32>", line.split("=")[0])
        sizes = [int(copy[1]) // 4] if copy else [math.prod(map(int, shape.split("x"))) for shape in made]
        if max(sizes, default=0) >= elements and not line.endswith(("dynamic_update_slice", "scatter")):
            yield line
