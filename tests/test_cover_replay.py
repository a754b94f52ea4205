"""What cover's networks do differently on a card gives the plain answer."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

from quadrat.cover.methods.networks.layers import conv_unit, resized_by_products
from quadrat.cover.methods.networks.replay import Replay

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("size", [(10, 14), (20, 9), (1, 1)])
def test_resizing_by_products_is_bilinear(size):
    values = torch.randn(2, 3, 5, 7, generator=torch.Generator().manual_seed(0))
    expected = interpolate(values, size, mode="bilinear")
    torch.testing.assert_close(resized_by_products(values, expected), expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_replayed_steps_train_as_plain_ones(device):
    torch.manual_seed(0)
    plain = nn.Sequential(conv_unit(3, 8), nn.Dropout2d(0.3), nn.Conv2d(8, 2, 1)).to(device)
    replayed = deepcopy(plain)

    def loss_of(network):
        return lambda pixels: network(pixels).square().mean()

    for network, loss in [(plain, loss_of(plain)), (replayed, Replay(replayed, loss_of(replayed)))]:
        optimiser = torch.optim.SGD(network.parameters(), 0.1)
        for step, batch in enumerate([4, 4, 3, 4]):
            torch.manual_seed(step)
            (loss(torch.randn(batch, 3, 8, 8, device=device)) / 2).backward()
            if step % 2:
                optimiser.step()
                optimiser.zero_grad()
    torch.testing.assert_close(replayed.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)
