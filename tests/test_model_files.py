"""Model files."""

import pickle

import numpy as np
import pytest

from crowdanom_utils.detectors import model_file
from crowdanom_utils.detectors.model_file import read_model, write_model
from crowdanom_utils.errors import CrowdanomError

HEADER = {"method": "motion", "rate": 0.01, "ignore": [[1, 2, 3, 4]]}
ARRAYS = {"turned": np.arange(6.0).reshape(2, 3).T, "one": np.array(3), "none": np.zeros((0, 2), bool)}


def test_a_model_comes_back_as_it_was_written(tmp_path):
    for name in "model", "again":
        write_model(tmp_path / name, HEADER, ARRAYS)
    header, arrays = read_model(tmp_path / "model")
    assert header == HEADER
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
    assert (tmp_path / "model").read_bytes() == (tmp_path / "again").read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b"0.01", b"0.02"),
        lambda data: data.replace(b"crowdanom", b"otherwise"),
        lambda data: pickle.dumps(HEADER),
    ],
)
def test_damage_is_recognised(damage, tmp_path):
    path = tmp_path / "model"
    write_model(path, HEADER, ARRAYS)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(CrowdanomError, match="model: damaged"):
        read_model(path)


def test_a_newer_model_is_recognised(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        write_model(tmp_path / "model", HEADER, ARRAYS)
    with pytest.raises(CrowdanomError, match="a newer crowdanom"):
        read_model(tmp_path / "model")
