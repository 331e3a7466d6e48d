"""The kinds of network in a saved solution. A new kind needs a record in `schema` and a case in each function here."""

from __future__ import annotations

import torch

from pinnc.ansatz import Network
from pinnc.runtime.kernel import Kernel
from pinnc.runtime.modes import Modes
from pinnc.runtime.perceptron import Perceptron
from pinnc.solution import schema
from pinnc.solution.archive import Arrays
from pinnc.training.options import CHOICES


def write_kernel(kernel: Kernel, arrays: Arrays) -> schema.Kernel:
    match kernel:
        case Modes():
            frequencies, gains = (arrays.add(each.numpy(force=True)) for each in (kernel.frequencies, kernel.gains))
            return schema.Modes(schema.ModesLayout(frequencies, int(kernel.outputs), gains))
        case Perceptron():
            inputs, widths, outputs = int(kernel.inputs), tuple(map(int, kernel.widths)), int(kernel.outputs)
            return schema.Perceptron(schema.PerceptronLayout(inputs, widths, outputs, kernel.activation))
    raise TypeError(f"the format has no kind of network for {type(kernel).__name__}")


def read_kernel(saved: schema.Kernel, arrays: Arrays) -> Kernel:
    match saved:
        case schema.Modes(layout):
            frequencies, gains = (torch.from_numpy(arrays.take(index)) for index in (layout.frequencies, layout.gains))
            return Modes(frequencies=frequencies, outputs=layout.outputs, gains=gains)
        case schema.Perceptron(sizes):
            return Perceptron(
                inputs=sizes.inputs, widths=sizes.widths, outputs=sizes.outputs, activation=sizes.activation
            )


def kernel_fits(kernel: Kernel, network: Network) -> bool:
    """Whether what was read makes sense, and has the inputs and outputs of this network."""
    shape = len(network.inputs), len(network.outputs)
    match kernel:
        case Modes():
            return kernel.frequencies.shape == (shape[0], *kernel.gains.shape) and kernel.outputs == shape[1]
        case Perceptron():
            known = kernel.activation in CHOICES["activation"] and min(kernel.widths) > 0
            return known and (kernel.inputs, kernel.outputs) == shape
    return False
