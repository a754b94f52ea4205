"""A loss and its gradients as one CUDA graph. A small network's kernels take longer to launch than to run."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

Loss = Callable[..., Tensor]

_REHEARSALS = 2  # libraries choose their kernels and take their memory in these


class Replay:
    """Records `loss` once for each shape of its inputs. Off a card, it only calls it.

    The loss must read nothing back from the card, and draw its random numbers there.
    The network's weights must stay where they are for as long as this is used.
    """

    def __init__(self, network: nn.Module, loss: Loss) -> None:
        self._objective = _Objective(network, loss)
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        is_shared = torch.distributed.is_available() and torch.distributed.is_initialized()
        if is_shared or not all(tensor.is_cuda for tensor in inputs):
            return self._objective(*inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings:
            self._recordings[shapes] = _Recording(self._objective, inputs)
        recording = self._recordings[shapes]
        return _Replayed.apply(recording, inputs, *recording.weights.values())


class _Objective(nn.Module):
    def __init__(self, network: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.loss(*inputs)


class _Recording:
    def __init__(self, objective: _Objective, inputs: Sequence[Tensor]) -> None:
        self.inputs = tuple(tensor.clone() for tensor in inputs)
        self.weights = {name: value for name, value in objective.named_parameters() if value.requires_grad}
        self.graph = torch.cuda.CUDAGraph()
        device, stream = inputs[0].device, torch.cuda.Stream(inputs[0].device)
        statistics = [buffer.clone() for buffer in objective.buffers()]
        torch.cuda.synchronize(device)
        with torch.random.fork_rng([device]), torch.cuda.stream(stream):
            for _ in range(_REHEARSALS):
                self._run(objective)
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self.loss, self.gradients = self._run(objective)
        torch.cuda.synchronize(device)
        # Rehearsals must leave no trace, or a resumed run would differ from an unbroken one.
        for buffer, before in zip(objective.buffers(), statistics, strict=True):
            buffer.copy_(before)

    def _run(self, objective: _Objective) -> tuple[Tensor, tuple[Tensor, ...]]:
        # The same memory under new names: autograd ties each weight to the stream that first used it.
        weights = {name: value.detach().requires_grad_() for name, value in self.weights.items()}
        in_bf16 = torch.is_autocast_enabled("cuda")
        with torch.autocast("cuda", torch.bfloat16, in_bf16, cache_enabled=False):
            loss = torch.func.functional_call(objective, weights, self.inputs)
        with torch.autocast("cuda", enabled=False):
            gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
        return loss.detach(), gradients


class _Replayed(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, recording: _Recording, inputs: Sequence[Tensor], *weights: Tensor) -> Tensor:
        for recorded, given in zip(recording.inputs, inputs, strict=True):
            recorded.copy_(given)
        recording.graph.replay()
        context.gradients = recording.gradients
        return recording.loss.clone()

    @staticmethod
    def backward(context: Any, *scales: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *torch._foreach_mul(context.gradients, scales[0])
