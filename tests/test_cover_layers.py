"""What cover's networks do differently on a card gives the plain answer."""

import pytest
import torch
from torch.nn.functional import interpolate

from quadrat.cover.methods.networks.layers import resized_by_products


@pytest.mark.parametrize("size", [(10, 14), (20, 9), (1, 1)])
def test_resizing_by_products_is_bilinear(size):
    values = torch.randn(2, 3, 5, 7, generator=torch.Generator().manual_seed(0))
    expected = interpolate(values, size, mode="bilinear")
    torch.testing.assert_close(resized_by_products(values, expected), expected)
