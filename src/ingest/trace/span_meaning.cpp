#include "ingest/trace/span_meaning.h"

#include "base/masked_command.h"
#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::ingest::trace {
namespace {

using enum IdleCause;

constexpr size_t kLongestFrameText = 512;

// "train.py(41): main". Null for a built-in function or a module's name.
FramePtr frame_in(std::string_view name) {
  const size_t close = name.rfind("): ");
  const size_t open = name.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return nullptr;
  const auto line = parse_integer(name.substr(open + 1, close - open - 1));
  if (!line) return nullptr;
  return make_frame(shortened(name.substr(close + 3), kLongestFrameText),
                    with_install_folder(masked_text(shortened(name.substr(0, open), kLongestFrameText))),
                    clamped<int>(*line));
}

IdleCause cause_of_runtime_call(std::string_view name) {
  if (contains_any(name, {"Synchronize", "zeEventHostSync", "urEventWait", "urQueueFinish"})) return Sync;
  if (contains(name, "Memcpy")) return Copy;
  const bool allocates =
      contains_any(name, {"Malloc", "Free", "HostAlloc", "HostRegister", "HostUnregister", "MemAlloc", "MemCreate",
                          "MemMap", "MemUnmap", "MemRelease", "MemSetAccess"});
  return allocates ? Allocator : Driver;
}

// "ProfilerStep#12", "step 12", "train_step"
bool is_a_step(std::string_view name) {
  const std::string_view word = name.substr(0, name.find_last_not_of("0123456789#:=_- ") + 1);
  return is_one_of(word, {"profilerstep", "step", "iter", "iteration", "train_step", "train step", "training_step"});
}

// Besides PyTorch's own, people and frameworks name their ranges much alike.
std::optional<IdleCause> cause_of_range(std::string_view name) {
  if (contains(name, "_singleprocessdataloaderiter")) return InlineData;
  // Lightning also times its hooks, such as "[LightningModule]Model.train_dataloader".
  if (contains_any(name, {"dataloader", "data_load", "data load", "data-load", "load_data", "load data", "get_batch",
                          "next_batch", "load_batch", "batch-generator"}))
    return Data;
  if (contains_any(name, {"(dynamo_timed)", "compile_inner"})) return Compile;
  if (contains_any(name, {"save_checkpoint", "save checkpoint", "save-checkpoint"})) return Checkpoint;
  if (name == "python gc") return Gc;
  return name.starts_with("gloo:") || name == "c10d::barrier" || name == "c10d::monitored_barrier_"
             ? std::optional(Collective)
             : std::nullopt;
}

// "<built-in method acquire of _thread.lock object"
std::optional<IdleCause> cause_of_built_in(std::string_view name) {
  const std::vector<std::string_view> words = split_words(name);
  const std::string_view function =
      words.size() > 2 && words[0] == "<built-in" ? words[2].substr(0, words[2].find('>')) : "";
  if (name == "<built-in function collect>" || name == "Python GC") return Gc;
  if (function == "print") return Logging;
  return is_one_of(function, {"sleep", "acquire", "poll", "select", "recv", "recv_into", "waitpid", "fsync"})
             ? std::optional(Blocked)
             : std::nullopt;
}

}  // namespace

SpanMeaning meaning_of(SpanKind kind, std::string_view name) {
  if (kind == SpanKind::Runtime) return {cause_of_runtime_call(name)};
  if (kind == SpanKind::Python) return {.cause = cause_of_built_in(name), .frame = frame_in(name)};
  const std::string lower = lowercase(name);
  const auto cause = cause_of_range(lower);
  return {cause, cause.has_value(), is_a_step(lower)};
}

std::vector<FramePtr> frames_in_call_stack(std::string_view call_stack) {
  std::vector<FramePtr> frames;
  for (const std::string_view name : split(call_stack, ';')) {
    if (FramePtr frame = frame_in(name)) frames.push_back(std::move(frame));
  }
  std::ranges::reverse(frames);
  return frames;
}

std::optional<IdleCause> cause_in(const Stack& stack) {
  switch (stack.activity) {
    case Activity::Data:
      return stack.step == Step::Fetch ? InlineData : Data;
    case Activity::Collective:
      return Collective;
    case Activity::Checkpoint:
      return Checkpoint;
    case Activity::Logging:
      return Logging;
    case Activity::Compile:
      return Compile;
    default:
      return std::nullopt;
  }
}

}  // namespace gpuwhy::ingest::trace
