#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/trace/json_values.h"
#include "ingest/trace/pytorch_event.h"
#include "ingest/trace/readers.h"

namespace gpuwhy::ingest::trace {
namespace {

constexpr size_t kLongestLabel = 100;
constexpr Nanos kYear2001 = 1'000'000'000 * kSecond;

// Passes on each number and text of a value, with the innermost key and the depth at which it is.
class Leaves : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Leaves> {
 public:
  using Visit = std::function<void(int depth, std::string_view key, std::string_view value)>;

  explicit Leaves(Visit visit) : visit_(std::move(visit)) {}

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    key_ = {text, length};
    return true;
  }
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    visit_(depth_, key_, {text, length});
    return true;
  }
  bool RawNumber(const char* text, rapidjson::SizeType length, bool copy) { return String(text, length, copy); }
  bool StartObject() { return ++depth_ <= PytorchEvent::kDeepest; }
  bool StartArray() { return StartObject(); }
  bool EndObject(rapidjson::SizeType /*members*/) { return --depth_ >= 0; }
  bool EndArray(rapidjson::SizeType elements) { return EndObject(elements); }
  // NOLINTEND(readability-identifier-naming)

 private:
  Visit visit_;
  std::string_view key_;
  int depth_ = 0;
};

using Members = std::map<std::string, std::string, std::less<>>;

std::optional<int> count_in(std::string_view text) {
  const auto number = whole_number_in(text);
  return number && *number >= 0 ? std::optional(clamped<int>(*number)) : std::nullopt;
}

class PytorchReader {
 public:
  PytorchReader(std::unique_ptr<os::Input> input, Trace& trace) : json_(std::move(input)), trace_(trace) {}

  Result<> read() {
    const bool is_whole = json_.peek() == '[' ? read_events() : read_members();
    if (const auto& error = json_.error()) return fail(*error);
    if (trace_.device_events == 0) return fail("{} {}", trace_.name, why_no_gpu_events(is_whole));
    if (!is_whole) trace_.note_cut();
    Nanos first = kLatestTime;
    for (auto& [index, device] : trace_.devices) {
      first = std::min(first, device.events.front().start);
      // ROCm numbers the GPUs of its events differently from those that it describes.
      const auto own = properties_.find(index);
      describe(device, own != properties_.end() ? own->second
                       : properties_.empty()    ? Members()
                                                : properties_.begin()->second);
    }
    if (first > kYear2001) trace_.epoch = 0;
    return {};
  }

 private:
  const char* why_no_gpu_events(bool is_whole) const {
    if (!is_whole) return "is cut short before its first GPU event. PyTorch writes the CPU's events first";
    if (!has_pytorchs_events_) return "has no GPU events: it is a Chrome trace, but not one from torch.profiler";
    return "has no GPU events, only the CPU's. The job may not have used a GPU; or profile it again with "
           "activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], and look for errors from CUPTI in its output";
  }

  void describe(TracedDevice& device, Members properties) {
    device.name = shortened(properties["name"], kLongestLabel);
    const std::string product = lowercase(device.name);
    trace_.vendor = contains_any(product, {"amd", "radeon", "instinct"}) ? "amd"
                    : contains(product, "intel")                         ? "intel"
                                                                         : "";
    device.sms.count = count_in(properties["numSms"]).value_or(0);
    // ROCm puts the GFX version in these.
    if (trace_.vendor.empty())
      device.sms.capability = 10 * clamped<uint8_t>(count_in(properties["computeMajor"]).value_or(0)) +
                              clamped<uint8_t>(count_in(properties["computeMinor"]).value_or(0));
  }

  // Whether the list has its end.
  bool read_events() {
    json_.take('[');
    while (!json_.take(']')) {
      if (json_.peek() == '\0') return false;
      if (json_.take(',')) continue;
      PytorchEvent event;
      const bool is_whole = json_.parse(event);
      // The event's texts are in the buffer, which the search for the next one may refill.
      if (is_whole || !json_.is_at_end()) has_pytorchs_events_ = event.add_to(trace_, is_whole) || has_pytorchs_events_;
      if (!is_whole) json_.skip_to_next('{', '}');
    }
    return true;
  }

  bool read_device_properties() {
    if (!json_.take('[')) return false;
    for (; json_.peek() == '{'; json_.take(',')) {
      Members members;
      Leaves leaves([&](int /*depth*/, std::string_view key, std::string_view value) {
        if (is_one_of(key, {"id", "name", "numSms", "computeMajor", "computeMinor"}))
          members[std::string(key)] = value.substr(0, kLongestName);
      });
      if (!json_.parse(leaves)) return false;
      if (const auto id = count_in(members["id"]); id && properties_.size() < kMostDevices)
        properties_[*id] = std::move(members);
    }
    return json_.take(']');
  }

  bool read_member(const std::string& name) {
    if (name == "deviceProperties") return read_device_properties();
    Leaves leaves([&](int depth, std::string_view key, std::string_view value) {
      if (name == "distributedInfo" && depth == 1 && key == "rank") trace_.rank = count_in(value);
      if (name == "distributedInfo" && depth == 1 && key == "world_size") trace_.world_size = count_in(value);
      if (name == "host_name") trace_.host = shortened(value, kLongestLabel);
      if (const auto base = whole_number_in(value);
          name == "baseTimeNanoseconds" && base > kYear2001 && base < kLatestTime)
        trace_.epoch = base;
    });
    return json_.parse(leaves);
  }

  // Whether the list of events has its end.
  bool read_members() {
    bool is_whole = false;
    json_.take('{');
    while (json_.peek() != '\0') {
      std::string name;
      Leaves key([&](int /*depth*/, std::string_view /*key*/, std::string_view value) { name = value; });
      const bool has_a_key = json_.peek() == '"' && json_.parse(key) && json_.take(':');
      if (has_a_key && name == "traceEvents") {
        is_whole = read_events();
        json_.take(',');
      } else if (!has_a_key || !read_member(name) || !json_.take(',')) {
        json_.skip_to_next('"');
      }
    }
    return is_whole;
  }

  JsonValues json_;
  Trace& trace_;
  std::map<int, Members> properties_;
  bool has_pytorchs_events_ = false;
};

}  // namespace

Result<> read_pytorch_trace(std::unique_ptr<os::Input> input, Trace& trace) {
  trace.format = "pytorch-trace";
  return PytorchReader(std::move(input), trace).read();
}

}  // namespace gpuwhy::ingest::trace
