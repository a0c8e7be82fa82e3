"""How `mfu`, `explain` and `run` learn of the model and the GPU."""

import json

import pytest

H100 = "NVIDIA H100 80GB HBM3"
ANY_GPU = ("--tokens-per-second", 1000, "--peak-tflops", 100)
SEVEN_B = ("mfu", "--params", "7B", "--tokens-per-second", "10k")


def llama(layers=32):
    sizes = {"hidden_size": 4096, "num_attention_heads": 32, "vocab_size": 32000, "intermediate_size": 11008}
    return json.dumps({**sizes, "num_hidden_layers": layers})


def adapter(base):
    return json.dumps({"peft_type": "LORA", "r": 16, "base_model_name_or_path": base})


def billions(machine, *arguments):
    return round(machine.json("mfu", *arguments, *ANY_GPU)["parameters"] / 1e9, 1)


@pytest.fixture
def cached(machine):
    """Two revisions of org/llama in the Hugging Face cache: the main one has 6.7 billion parameters."""
    machine.environment |= {"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "", "HF_HOME": str(machine.folder / "hf")}
    repository = "hf/hub/models--org--llama"
    machine.write(f"{repository}/snapshots/aaa/config.json", llama(layers=2))
    machine.write(f"{repository}/snapshots/bbb/config.json", llama())
    machine.write(f"{repository}/refs/main", "bbb")
    return machine.folder / repository


def test_part_of_a_gpus_name_will_do_if_the_peak_is_the_same(machine):
    for name, peak in (("A100", 312), ("rtx 4090", 165.2), ("H100 PCIe", 756), ("A10", 125)):
        assert machine.json(*SEVEN_B, "--gpu-name", name)["peak_tflops"] == peak
    text = machine.text(*SEVEN_B, "--gpu-name", "4090")
    assert "that of 'NVIDIA GeForce RTX 4090'" in text and "N = parameters" in text
    assert f"'{H100}', 'NVIDIA H100 PCIe' and" in machine.error(*SEVEN_B, "--gpu-name", "H100", status=2)
    assert "several GPUs" in machine.error(*SEVEN_B, "--gpu-name", "A100", "--decode", status=2)  # bandwidths differ
    for name in ("AMD Radeon Graphics", "H10"):
        assert "is unknown" in machine.error(*SEVEN_B, "--gpu-name", name, status=2)


def test_k_is_1024_for_sizes_and_1000_for_rates_and_parameters(machine):
    model = ("mfu", "--layers", 32, "--peak-tflops", 989.5)
    short = ("--params", "6900000k", "--hidden", "4k", "--seq", "64K", "--gpus", "1k", "--tokens-per-second", "85k")
    whole = ("--params", 6.9e9, "--hidden", 4096, "--seq", 65536, "--gpus", 1024, "--tokens-per-second", 85000)
    assert machine.json(*model, *short) == machine.json(*model, *whole)
    assert "65536 tokens" in machine.text(*model, *short)
    assert machine.json(*SEVEN_B, "--peak-tflops", 1, "--seq", "1M")["sequence_tokens"] == 2**20


@pytest.mark.parametrize("value", ["k", "64kk", "64 k", "64x", "0k", "-1k", "7B", "nan", "1e30k", ""])
def test_a_bad_count_is_refused(machine, value):
    assert "--seq" in machine.error(*SEVEN_B, "--peak-tflops", 1, "--seq", value, status=2)


def test_a_model_is_found_by_its_folder_its_cache_folder_or_its_name(machine, cached):
    machine.write("llama/config.json", llama())
    for place in ("llama", "llama/", "llama/config.json", cached, "org/llama"):
        assert billions(machine, place) == 6.7, place
    assert billions(machine, "--model", cached / "snapshots/aaa") == 0.7
    assert billions(machine, "llama", "--params", "3B") == 3
    assert "twice" in machine.error("mfu", "llama", "--model", "llama", status=2)

    (cached / "refs/main").unlink()
    assert "2 revisions" in machine.error("mfu", cached, *ANY_GPU)
    (cached / "snapshots/aaa").rename(cached / "gone")
    assert billions(machine, cached) == 6.7


def test_an_adapter_means_lora_on_its_base_model(machine, cached):
    machine.write("llama/config.json", llama())
    machine.write("by-name/adapter_config.json", adapter("org/llama"))
    machine.write("by-path/adapter_config.json", adapter(str(machine.folder / "llama")))
    machine.write("beside/adapter_config.json", adapter("/on/another/machine"))
    machine.write("beside/config.json", llama())
    expected = machine.json("mfu", "llama", "--lora", *ANY_GPU)
    assert expected["lora"] and not machine.json("mfu", "llama", *ANY_GPU)["lora"]
    for place in ("by-name", "by-path", "by-path/adapter_config.json", "beside"):
        assert machine.json("mfu", place, *ANY_GPU) == expected, place
    efficiency = machine.json("explain", "demo:healthy", "--model", "by-name", "--tokens-per-second", "1k")[
        "efficiency"
    ]
    assert efficiency["flops_per_token"] == 4 * expected["parameters"] and efficiency["tokens_per_second"] == 1000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("elsewhere/config.json", llama(), "'model' is not a file, a folder or a model in the Hugging Face cache"),
        ("model/weights.gguf", "", "has no config.json or adapter_config.json"),
        ("model/snapshots/.lock", "", "never downloaded"),
        ("model/adapter_config.json", adapter("org/absent"), "'org/absent' is neither a folder nor in"),
        ("model/adapter_config.json", adapter(None), "does not name its base model"),
        ("model/adapter_config.json", adapter("model"), "config.json"),
        ("model/adapter_config.json", "{", "not valid JSON"),
    ],
    ids=["missing", "no-config", "no-snapshot", "no-base", "unnamed-base", "its-own-base", "broken"],
)
def test_a_model_that_cannot_be_read_is_explained(machine, cached, name, content, message):
    machine.write(name, content)
    assert message in machine.error("mfu", "model", *ANY_GPU)


def test_lora_saves_the_weight_gradients_and_none_of_attention(machine):
    model = (*SEVEN_B, "--layers", 32, "--hidden", 4096, "--seq", "8k", "--peak-tflops", 1000, "--lora")
    weights, attention = 7e9, 32 * 4096 * 8192
    plain, recomputed = machine.json(*model), machine.json(*model, "--recompute")
    assert plain["flops_per_token"] == 4 * weights + 12 * attention
    assert plain["hfu_ratio"] == plain["mfu_ratio"] == recomputed["mfu_ratio"]
    assert recomputed["hfu_ratio"] == pytest.approx((6 * weights + 16 * attention) * 1e4 / 1e15, rel=1e-4)
    assert machine.json(*model, "--decode")["flops_per_token"] == 2 * weights + 4 * attention
    assert "4N + 12LdT" in machine.text(*model)


def test_this_machines_gpu_is_taken_when_none_is_named(machine):
    machine.driver({}, {})
    result = machine.json(*SEVEN_B)
    assert (result["gpu_name"], result["gpus"], result["peak_tflops"]) == (H100, 1, 989.4)
    assert f"this machine's was used: {H100}" in result["notes"][0] and "--gpus 2" in result["notes"][0]
    both = machine.text(*SEVEN_B, "--gpus", 2)
    assert f"2 x {H100}" in both and "--gpus 2" not in both
    assert "this machine" not in machine.text(*SEVEN_B, "--gpu-name", "NVIDIA H200")


def test_gpus_that_differ_must_be_chosen_from(machine):
    machine.driver({}, {"model": "a100"})
    error = machine.error(*SEVEN_B, status=2)
    assert "different models" in error and H100 in error and "A100" in error and "--gpu-name" in error
    machine.environment |= {"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert machine.json(*SEVEN_B)["peak_tflops"] == 312


def test_no_gpu_or_a_split_one_is_an_error_that_names_the_flags(machine):
    machine.driver()
    assert "--gpu-name, or give its --peak-tflops" in machine.error(*SEVEN_B, status=2)
    assert "pass --tokens-per-second" in machine.error("mfu", "--params", "7B", status=2)
    machine.driver({"instances": [{"slot": 0, "profile": "1g.10gb"}]})
    assert "MIG" in machine.error(*SEVEN_B, status=2)
