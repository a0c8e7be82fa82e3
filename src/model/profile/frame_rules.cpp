#include "model/profile/frame_rules.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

using enum Activity;
using enum RuleScope;

// The first row that fits a frame is its rule. "lightning/" also ends "pytorch_lightning/".
// clang-format off
constexpr auto kRules = std::to_array<FrameRule>({
    // PyTorch
    {"/torch/utils/data/_utils/fetch.py", "fetch", Data, All, Step::Fetch},
    {"/torch/utils/data/dataloader.py", "_get_data _try_get_data", Data, All, Step::WaitForWorkers},
    {"/torch/utils/data/dataloader.py", "_get_iterator _shutdown_workers", Data, All, Step::StartWorkers},
    {"/torch/utils/data/", "", Data, All},
    {"/torch/serialization.py", "save", Checkpoint, All},
    {"/torch/distributed/checkpoint/state_dict_saver.py", "", Checkpoint, All},
    {"/torch/serialization.py /torch/distributed/checkpoint/state_dict_loader.py", "load", Data, All, Step::Read},
    {"/torch/_dynamo/convert_frame.py", "_compile compile_inner", Compile, All},
    {"/torch/_inductor/compile_fx.py /torch/_inductor/async_compile.py /torch/utils/cpp_extension.py", "", Compile, All},
    {"/triton_heuristics.py /triton/runtime/autotuner.py", "benchmark_all_configs precompile _bench", Compile, All},
    {"/triton/compiler/compiler.py", "compile", Compile, All},
    {"/torch/distributed/distributed_c10d.py", "", Collective},
    {"/torch/amp/grad_scaler.py", "_maybe_opt_step <genexpr>", GpuWait},
    {"/torch/cuda/ /torch/xpu/ /torch/accelerator/", "synchronize", GpuWait},
    {"/torch/_tensor_str.py", "", GpuWait},
    {"/torch/_tensor.py", "__format__ __array__", GpuWait},
    {"/torch/utils/tensorboard/", "", Logging},
    {"/torch/autograd/ /torch/_tensor.py", "backward grad _engine_run_backward", ForwardBackward},
    {"/torch/nn/modules/module.py", "_call_impl", ForwardBackward},
    {"/torch/nn/functional.py", "", ForwardBackward},
    {"/torch/optim/ /torch/nn/utils/clip_grad.py", "", Optimizer, UntilOwnCode},

    // Lightning, whose optimizer step runs the whole training step as a closure
    {"/loops/evaluation_loop.py", "run", Validation},
    {"/loops/fetchers.py", "", Data, All},
    {"lightning/", "save_checkpoint", Checkpoint, All},
    {"lightning/", "convert_tensors_to_scalars to_item", GpuWait},
    {"lightning/", "log_metrics log_hyperparams", Logging},
    {"lightning/", "_call_callback_hooks _call_lightning_module_hook _call_strategy_hook", OwnCode},

    // Transformers
    {"/transformers/trainer.py", "evaluate evaluation_loop", Validation},
    {"/transformers/trainer.py", "get_batch_samples", Data, All},
    {"/transformers/trainer.py", "_save_checkpoint save_model", Checkpoint, All},
    {"/transformers/trainer.py", "log", Logging},
    {"/transformers/trainer.py", "_prepare_input", GpuWait, UntilRule, Step::CopyToGpu},
    // Each looks at the loss, and so waits for the step.
    {"/transformers/trainer.py", "_inner_training_loop _run_epoch _maybe_log_save_evaluate", GpuWait, UntilOwnCode},
    {"/transformers/trainer.py", "training_step", ForwardBackward, UntilOwnCode},
    {"/transformers/", "save_pretrained", Checkpoint, All},
    {"/transformers/ /diffusers/", "from_pretrained", Data, All, Step::Read},
    {"/accelerate/accelerator.py", "save_state save_model", Checkpoint, All},
    {"/safetensors/", "save_file save_model", Checkpoint, All},
    {"/safetensors/", "load_file load_model", Data, All, Step::Read},
    {"/deepspeed/runtime/engine.py", "save_checkpoint", Checkpoint, All},

    // JAX
    {"/jax/_src/array.py", "_value block_until_ready __float__ __array__", GpuWait},
    {"/jax/_src/api.py", "block_until_ready device_get", GpuWait},
    {"/jax/_src/compiler.py", "", Compile, All},
    {"/jax/_src/pjit.py", "cache_miss", Compile, All},
    {"/jax/_src/interpreters/pxla.py", "compile lower_sharding_computation", Compile, All},
    {"/orbax/checkpoint/ /flax/training/checkpoints.py", "save save_checkpoint wait_until_finished", Checkpoint, All},

    // Data that is read in the loop
    {"/datasets/arrow_dataset.py /datasets/iterable_dataset.py /webdataset/ /grain/ /tensorflow/python/data/ /PIL/Image",
     "", Data, UntilOwnCode, Step::Read},

    // Logging
    {"/logging/__init__.py", "", Logging},
    {"/wandb/sdk/ /mlflow/tracking/ /tensorboardX/ /tensorboard/ /comet_ml/ /neptune/ /clearml/logger.py", "", Logging,
     UntilOwnCode},
    {"/tqdm/std.py", "update refresh display write set_postfix set_description", Logging},

    // Python
    {"/concurrent/futures/_base.py /multiprocessing/pool.py", "result next get wait as_completed", OwnCode, UntilOwnCode, Step::WaitForTask},
    {"/queue.py /multiprocessing/queues.py /multiprocessing/connection.py", "get recv", OwnCode, UntilOwnCode, Step::WaitForItem},
    {"/asyncio/base_events.py /asyncio/runners.py /socketserver.py /socket.py /zmq/", "_run_once run serve_forever accept poll recv recv_multipart recv_pyobj", OwnCode, UntilOwnCode, Step::WaitForItem},
    {"importlib._bootstrap> /importlib/_bootstrap.py", "_find_and_load", Import, UntilOwnCode},

    // The usual names in the user's own code
    {"", "validate validation validate_model validate_epoch validate_one_epoch validation_epoch validation_loop "
         "run_validation val_epoch valid_epoch evaluate evaluation evaluate_model eval_model eval_epoch eval_loop "
         "run_eval run_evaluation do_eval estimate_loss", Validation},
    {"", "get_batch load_batch next_batch read_batch fetch_batch", Data, UntilRule, Step::Read},
    {"", "save_checkpoint save_ckpt save_model save_state save_snapshot", Checkpoint, All},
    {"", "log_metrics log_scalars log_stats log_step log_images log_results", Logging},
});
// clang-format on

constexpr FrameRule kSyncLine{.activity = GpuWait};
constexpr FrameRule kCopyLine{.activity = GpuWait, .step = Step::CopyToGpu};

constexpr std::string_view kFrameworks =
    "torch torchvision torchaudio torchmetrics triton lightning pytorch_lightning lightning_fabric lightning_utilities "
    "transformers accelerate datasets deepspeed diffusers peft trl jax jaxlib flax optax keras tensorflow numpy scipy "
    "pandas PIL tqdm wandb mlflow tensorboard hydra click typer fire absl ray IPython ipykernel requests urllib3 httpx "
    "botocore boto3 fsspec sympy";

template <typename Test>
bool any_word(std::string_view words, const Test& test) {
  for (size_t from = 0; from < words.size();) {
    const size_t end = std::min(words.find(' ', from), words.size());
    if (test(words.substr(from, end - from))) return true;
    from = end + 1;
  }
  return false;
}

bool lists(std::string_view words, std::string_view name) {
  return any_word(words, [&](std::string_view word) { return word == name; });
}

// What follows the last `folder` in the path, or nothing.
std::string_view below_folder(std::string_view file, std::string_view folder) {
  const size_t at = file.rfind(folder);
  return at == std::string_view::npos ? std::string_view() : file.substr(at + folder.size());
}

std::string_view in_installed_package(std::string_view file) { return below_folder(file, "-packages/"); }

std::string_view in_standard_library(std::string_view file) {
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    const std::string_view rest = below_folder(file, folder);
    if (contains(rest, "/")) return rest.substr(rest.find('/') + 1);
  }
  return {};
}

// A framework that is installed from its source stays in its checkout.
bool is_in_a_checkout(std::string_view file) {
  return contains_any(file, {"/torch/torch/", "/pytorch/torch/", "/src/transformers/", "/src/accelerate/",
                             "/src/diffusers/", "/lightning/pytorch/", "/lightning/fabric/", "/jax/_src/"});
}

}  // namespace

bool is_inductors(std::string_view file) {
  constexpr size_t kHashedName = 55;  // "c", 51 characters of base 32, and ".py"
  const std::string_view name = base_name(file);
  return contains(file, "/torchinductor_") ||
         (name.size() == kHashedName && name.starts_with('c') && !contains(name, "_"));
}

Origin origin_of(std::string_view file) {
  if (const std::string_view rest = in_installed_package(file); !rest.empty())
    return lists(kFrameworks, rest.substr(0, rest.find('/'))) ? Origin::Framework : Origin::Package;
  if (is_in_a_checkout(file)) return Origin::Framework;
  const bool is_generated =
      (file.starts_with('<') && !contains_any(file, {"<stdin>", "<ipython-input"})) || is_inductors(file);
  const bool is_a_launcher = contains(file, "/bin/") && !contains(base_name(file), ".");
  return is_generated || is_a_launcher || !in_standard_library(file).empty() ? Origin::Python : Origin::Own;
}

const FrameRule* rule_for(std::string_view file, std::string_view function, Origin origin) {
  const auto* rule = std::ranges::find_if(kRules, [&](const FrameRule& row) {
    if (!row.functions.empty() && !lists(row.functions, function)) return false;
    if (row.files.empty()) return origin >= Origin::Package;
    return origin != Origin::Own && any_word(row.files, [&](std::string_view part) { return contains(file, part); });
  });
  return rule == kRules.end() ? nullptr : rule;
}

const FrameRule* rule_for_line(std::string_view source) {
  if (contains_any(source, {".item()", ".cpu()", ".numpy()", ".tolist()", "synchronize(", "block_until_ready(",
                            "float(loss", R"(.to("cpu")", ".to('cpu'"}))
    return &kSyncLine;
  return contains_any(source, {".cuda(", ".to(dev", ".to(self.device", ".to(args.device", ".to(rank", ".to(local_rank",
                               R"(.to("cuda)", ".to('cuda"})
             ? &kCopyLine
             : nullptr;
}

std::string with_install_folder(std::string_view file) {
  // Those that a training loop is often inside.
  constexpr std::string_view kStandard =
      "asyncio collections concurrent contextlib.py copy.py dataclasses.py enum.py functools.py gzip.py importlib "
      "inspect.py json logging multiprocessing os.py pathlib pathlib.py pickle.py queue.py random.py re runpy.py "
      "selectors.py socket.py ssl.py subprocess.py threading.py typing.py warnings.py weakref.py";
  const std::string_view top = file.substr(0, file.find('/'));
  const char* folder = lists(kStandard, top) ? "/lib/python3/" : lists(kFrameworks, top) ? "/site-packages/" : "";
  return folder + std::string(file);
}

std::string_view path_in_package(std::string_view file) {
  for (const std::string_view rest : {in_installed_package(file), in_standard_library(file)}) {
    if (!rest.empty()) return rest;
  }
  return file;
}

}  // namespace gpuwhy::inline model
