import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from machinecodec.onednn import fast_linear_layers


@settings(max_examples=40)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=3), st.integers(1, 9), st.booleans())
def test_linear_layers_give_the_same_values(rows, outputs, biased):
    torch.manual_seed(0)
    x, weight = torch.randn(7, *rows).movedim(0, -1), torch.randn(7, outputs).T
    bias = torch.randn(outputs, 2)[:, 0] if biased else None
    with torch.inference_mode(), fast_linear_layers():
        found = F.linear(x, weight, bias=bias)
    torch.testing.assert_close(found, F.linear(x, weight, bias))


def test_gradients_and_autocast_are_kept():
    x, weight = torch.ones(64, 3, requires_grad=True), torch.ones(2, 3)
    with fast_linear_layers():
        F.linear(x, weight).sum().backward()
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            assert F.linear(x, weight).dtype == torch.bfloat16
    assert (x.grad == 2).all()
