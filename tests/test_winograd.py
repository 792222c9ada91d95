import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from machinecodec.codecs.mlic import paper, winograd


@settings(max_examples=40)
@given(
    st.tuples(st.integers(1, 3), *[st.integers(1, 11)] * 3),
    st.integers(1, 40),
    st.sampled_from([3, 5]),
)
def test_float64_is_a_plain_convolution(shape, outputs, kernel):
    torch.manual_seed(0)
    sizes = (shape, (outputs, shape[3], kernel, kernel), (outputs,))
    x, weight, bias = (torch.randn(size, dtype=torch.float64) for size in sizes)
    plain = F.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding=kernel // 2).permute(0, 2, 3, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "_PART_BYTES", 1)
        torch.testing.assert_close(winograd.in_float64(x, weight, bias), plain, atol=1e-11, rtol=0)


@settings(max_examples=40)
@given(st.tuples(st.integers(1, 3), *[st.integers(1, 14)] * 3), st.integers(1, 9))
def test_along_columns_is_a_plain_convolution(shape, outputs):
    torch.manual_seed(0)
    sizes = (shape, (outputs, shape[1], 3, 3), (outputs,))
    x, weight, bias = (torch.randn(size, dtype=torch.float64) for size in sizes)
    plain = F.conv2d(x, weight, bias, padding=1)
    torch.testing.assert_close(winograd.along_columns(x, weight, bias), plain, atol=1e-11, rtol=0)


@pytest.mark.parametrize("nnpack", [False, True])
def test_coding_gives_the_features_that_training_does(monkeypatch, nnpack):
    if nnpack and not torch.backends.nnpack.is_available():
        pytest.skip("needs NNPACK")
    monkeypatch.setattr(winograd, "nnpack_pays", lambda: nnpack)
    torch.manual_seed(0)
    layers = torch.nn.Sequential(paper.Down(3), paper.Plain(paper.N, 8))
    x = torch.rand(1, 3, 90, 100)
    plain = layers(x)
    with torch.no_grad():
        fast = layers(x)
    assert 0 < (fast - plain).abs().max() < 1e-4
