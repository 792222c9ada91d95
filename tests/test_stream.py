import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from machinecodec import FormatError
from machinecodec.codecs.mlic.latent_coder import tiles
from machinecodec.codecs.mlic.stream import MARGIN, StreamReader, StreamWriter
from machinecodec.codecs.mlic.tables import SCALES, Tables, pack_tables, scale_positions


def gaussian(scale):
    values = torch.arange(-int(4 * scale) - 1, int(4 * scale) + 2)
    cdf = torch.distributions.Normal(0, scale).cdf
    return cdf(values + 0.5) - cdf(values - 0.5)


TABLES = Tables(*pack_tables([gaussian(scale) for scale in SCALES]))


def written(symbols, positions):
    writer = StreamWriter()
    writer.write_scaled(np.array(symbols, np.int32), positions, TABLES)
    return writer.finish()


def read(data, positions):
    reader = StreamReader(data)
    symbols = reader.read_scaled(positions, TABLES)
    reader.finish()
    return symbols.tolist()


@given(st.lists(st.tuples(st.integers(-(10**6), 10**6), st.floats()), min_size=2, max_size=50))
def test_any_symbol_comes_back_under_any_scale(pairs):
    symbols, scales = zip(*pairs, strict=True)
    positions = scale_positions(torch.tensor(scales, dtype=torch.float64)).numpy()
    assert read(written(symbols, positions), positions) == list(symbols)


@given(st.integers(0, 10**6))
def test_a_decoder_that_drifts_within_the_margin_reads_the_same_symbols(seed):
    random = np.random.default_rng(seed)
    positions = random.integers(1, 64, 500) + random.uniform(-3, 3, 500) * MARGIN
    symbols = random.integers(-3, 4, 500).tolist()
    drifted = positions + random.uniform(-0.99, 0.99, 500) * MARGIN
    assert read(written(symbols, positions), drifted) == symbols


@given(st.integers(0, 10**6))
def test_a_decoder_that_disagrees_is_stopped(seed):
    random = np.random.default_rng(seed)
    positions = random.uniform(10, 40, 500)
    data = written(random.integers(-3, 4, 500), positions)
    positions[random.integers(500)] += 1
    with pytest.raises(FormatError):
        read(data, positions)


def test_each_scale_takes_its_own_table():
    assert scale_positions(SCALES).floor().tolist() == list(range(64))


@given(st.integers(1, 700), st.integers(2, 700))
def test_tiles_cover_the_latent_once(rows, columns):
    cover = np.zeros((rows, columns))
    for tile in tiles((rows, columns), 64):
        cover[tile] += 1
        assert 2 <= cover[tile].size <= 68 * 68
    assert (cover == 1).all()
