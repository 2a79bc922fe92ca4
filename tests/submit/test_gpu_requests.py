import pytest

from negotiator.expr import ClassAd
from negotiator.expr.parser import parse
from negotiator.submit.gpu_requests import is_model

DEVICES = {
    "NVIDIA A10": 8.6,
    "NVIDIA A100-SXM4-80GB": 8.0,
    "NVIDIA A100-PCIE-40GB": 8.0,
    "NVIDIA RTX A1000": 8.6,
    "NVIDIA GeForce RTX 2080 Ti": 7.5,
    "Tesla V100-SXM2-32GB": 7.0,
    "NVIDIA L40": 8.9,
}


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("a10", ["NVIDIA A10"]),
        ("A100", ["NVIDIA A100-SXM4-80GB", "NVIDIA A100-PCIE-40GB"]),
        ("a100_80gb", ["NVIDIA A100-SXM4-80GB"]),
        ("rtx2080ti", ["NVIDIA GeForce RTX 2080 Ti"]),
        ("TeslaV100_SXM2_32GB", ["Tesla V100-SXM2-32GB"]),
        ("volta", ["Tesla V100-SXM2-32GB"]),
        ("l4", []),
    ],
)
def test_a_model_is_whole_words_of_a_devices_name(model, names):
    test = parse(is_model(model), old=True)
    ads = {n: ClassAd({"DeviceName": n, "Capability": c, "Fits": test}) for n, c in DEVICES.items()}
    assert [name for name, ad in ads.items() if ad.eval("Fits") is True] == names
