#include "ingest/trace/pytorch_event.h"

#include "base/digest.h"
#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::ingest::trace {
namespace {

// A time since 1970 has more digits than a double keeps, so its two parts are read apart.
std::optional<Nanos> from_microseconds(std::string_view text) {
  const size_t point = std::min(text.find('.'), text.size());
  const auto whole = parse_integer(text.substr(0, point));
  if (!whole || text.find_first_of("eE-") != std::string_view::npos) return to_nanos(parse_number(text), kMicrosecond);
  if (*whole >= kLatestTime / kMicrosecond) return std::nullopt;
  Nanos nanos = *whole;
  for (size_t i = point + 1; i <= point + 3; ++i)
    nanos = 10 * nanos + (i < text.size() && is_digit(text[i]) ? text[i] - '0' : 0);
  return nanos;
}

int64_t number_in(std::string_view text) { return text.empty() ? 0 : whole_number_in(text).value_or(0); }

int64_t volume_in(const std::array<std::string_view, 3>& sides) {
  return volume_of(number_in(sides[0]), number_in(sides[1]), number_in(sides[2]));
}

// "Memcpy HtoD (Pageable -> Device)"
WorkKind kind_of_copy(std::string_view name) {
  if (contains_any(name, {"HtoD", "HtoA", "H2D", "M2D", "HostToDevice"})) return WorkKind::CopyToGpu;
  return contains_any(name, {"DtoH", "AtoH", "D2H", "D2M", "DeviceToHost"}) ? WorkKind::CopyFromGpu
                                                                            : WorkKind::OtherCopy;
}

// Those with capitals are from before PyTorch 1.11.
std::optional<SpanKind> span_kind_of(std::string_view category) {
  if (category == "cpu_op" || category == "Operator") return SpanKind::Operator;
  if (category == "python_function") return SpanKind::Python;
  if (category == "user_annotation") return SpanKind::Range;
  if (category.ends_with("_runtime") || category.ends_with("_driver") || category == "Runtime")
    return SpanKind::Runtime;
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> whole_number_in(std::string_view text) {
  return parse_integer(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text);
}

PytorchEvent::Text* PytorchEvent::field_named(std::string_view key) {
  if (key == "ph") return &phase_;
  if (key == "cat") return &category_;
  if (key == "name") return &name_;
  if (key == "pid") return &pid_;
  if (key == "tid") return &tid_;
  if (key == "ts") return &start_;
  return key == "dur" ? &duration_ : nullptr;
}

PytorchEvent::Text* PytorchEvent::argument_named(std::string_view key) {
  if (key == "correlation") return &correlation_;
  if (key == "device") return &device_;
  if (key == "grid") return grid_.data();
  if (key == "block") return block_.data();
  if (key == "bytes") return &bytes_;
  if (key == "registers per thread") return &registers_;
  if (key == "shared memory") return &shared_;
  if (key == "Call stack") return &call_stack_;
  if (key == "Collective name") return &collective_;
  return key == "Process Group Name" ? &process_group_ : nullptr;
}

void PytorchEvent::add_device_event(Trace& trace, Nanos start, Nanos end, bool is_kernel) const {
  const auto device = whole_number_in(device_.empty() ? pid_ : device_).value_or(-1);
  trace.add(device < 0 ? -1 : clamped<int>(device),
            {.start = start,
             .end = end,
             .size = clamped<uint64_t>(is_kernel ? volume_in(grid_) : number_in(bytes_)),
             .correlation = static_cast<uint32_t>(number_in(correlation_)),
             .name = trace.names.id_of(name_),
             .group = collective_.empty() ? 0 : trace.names.id_of(sprint("{} {}", collective_, process_group_)),
             .shared_bytes = clamped<uint32_t>(number_in(shared_)),
             .threads = clamped<uint16_t>(volume_in(block_)),
             .registers = clamped<uint8_t>(number_in(registers_)),
             .kind = is_kernel ? WorkKind::Kernel : kind_of_copy(name_),
             .is_pageable = !is_kernel && contains(name_, "Pageable")});
}

void PytorchEvent::add_host_span(Trace& trace, Nanos start, Nanos end, SpanKind kind) const {
  // "<built-in method item of Tensor object at 0x7f3a>" would be a new name for each tensor.
  const std::string_view name = kind == SpanKind::Python ? name_.substr(0, name_.find(" at 0x")) : name_;
  const HostSpan span{.start = start,
                      .end = end,
                      .name = trace.names.id_of(name),
                      .kind = kind,
                      .link = kind == SpanKind::Runtime ? static_cast<uint32_t>(number_in(correlation_))
                              : call_stack_.empty()     ? 0
                                                        : trace.names.id_of(call_stack_)};
  // A file is of one process.
  trace.add(0, stable_hash(tid_), tid_ == pid_, span);
}

bool PytorchEvent::add_to(Trace& trace, bool is_whole) const {
  const bool is_kernel = category_ == "kernel" || category_ == "Kernel";
  const bool is_a_copy =
      category_ == "gpu_memcpy" || category_ == "gpu_memset" || category_ == "Memcpy" || category_ == "Memset";
  const auto kind = span_kind_of(category_);
  const bool is_ours = phase_ == "X" && (is_kernel || is_a_copy || kind);
  const auto start = is_ours ? from_microseconds(start_) : std::nullopt;
  const auto duration = is_ours ? from_microseconds(duration_) : std::nullopt;
  // Its arguments come last. A number that the damage has cut may still look whole, unless one of them follows it.
  const bool can_be_trusted = is_whole || depth_ > 1;
  if (!start || !duration || !can_be_trusted) {
    if (!is_whole || (is_ours && !kind)) ++trace.unreadable;
  } else if (kind) {
    add_host_span(trace, *start, *start + *duration, *kind);
  } else {
    add_device_event(trace, *start, *start + *duration, is_kernel);
  }
  return is_ours;
}

}  // namespace gpuwhy::ingest::trace
