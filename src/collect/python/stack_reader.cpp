#include "collect/python/stack_reader.h"

#include <algorithm>

#include "base/digest.h"
#include "base/masked_command.h"
#include "base/safe_text.h"
#include "collect/python/line_table.h"
#include "collect/python/object_reader.h"

namespace gpuwhy::collect::python {
namespace {

constexpr size_t kLongestName = 256;
constexpr size_t kLongestPath = 1000;
constexpr int64_t kLargestLineTable = 4 << 20;
constexpr size_t kMostFramesKept = 8192;
constexpr size_t kMostStacksKept = 512;
constexpr int32_t kMostBytecodeCopies = 1 << 16;

// Code that has lasted is a function's, which stays, so it is checked only now and then. That of a module or of exec()
// is freed when it ends, and another soon has its address.
constexpr Duration kLasting = 1s;

}  // namespace

// The part within a package says what a frame does, and is no secret.
std::string path_to_show(std::string_view file) {
  if (is_inductors(file)) return "<inductor>";
  std::string_view kept = path_in_package(file);
  if (kept.size() == file.size()) kept = origin_of(file) == Origin::Framework ? base_name(file) : "";
  return shortened(masked_text(file.substr(0, file.size() - kept.size())) + std::string(kept), kLongestPath);
}

std::optional<StackReader::CodeHeader> StackReader::read_header(Address address) {
  const Layout& layout = interpreter_.layout();
  const auto& at = layout.code;
  RemoteMemory& memory = interpreter_.memory();
  const auto bytes =
      memory.snapshot(address, std::max({at.file, at.name, at.first_line, at.line_table, at.bytecode_copies}) + 8);
  if (!bytes) return std::nullopt;
  const Address type = bytes->at(layout.object.type);
  if (code_type_ == 0 &&
      memory.bytes(memory.value(type + layout.object.type_name).value_or(0), 5) == std::string_view("code\0", 5))
    code_type_ = type;
  if (type != code_type_ || type == 0) return std::nullopt;
  return CodeHeader{bytes->at(at.file),
                    bytes->at(at.name),
                    bytes->at(at.line_table),
                    bytes->at<int>(at.first_line),
                    layout.has_inline_frames() ? bytes->at<int64_t>(layout.object.size) : INT32_MAX,
                    layout.frame.bytecode_copy ? bytes->at(at.bytecode_copies) : 0};
}

StackReader::Code* StackReader::code_at(Address address, Time now) {
  const auto known = codes_.find(address);
  Code* code = known != codes_.end() ? &known->second : nullptr;
  if (code != nullptr && now <= code->good_until) return code;
  const auto header = read_header(address);
  if (!header) return nullptr;
  if (code == nullptr || code->header != *header) {
    auto name = ObjectReader(interpreter_).text(header->name);
    auto file = ObjectReader(interpreter_).text(header->file);
    if (!name || !file) return nullptr;
    ++frames_kept_;
    code = &(codes_[address] = {*header, shortened(*name, kLongestName), std::move(*file), now});
  }
  code->good_until = now - code->first_seen >= kLasting && code->name != "<module>" ? now + kLasting : now;
  return code;
}

// In bytes. Nothing if the instruction is not this code's.
std::optional<int64_t> StackReader::offset_in(const Code& code, const RawFrame& frame) const {
  const Layout& layout = interpreter_.layout();
  if (!layout.has_inline_frames()) return static_cast<int64_t>(frame.instruction) * (layout.minor == 9 ? 1 : 2);
  Address bytecode = frame.code + layout.code.bytecode;
  if (frame.bytecode_copy < 0 || frame.bytecode_copy > kMostBytecodeCopies) return std::nullopt;
  // With no GIL each thread has its own copy. Their list begins with its length.
  if (frame.bytecode_copy > 0)
    bytecode =
        interpreter_.memory().value(code.header.bytecode_copies + 8 * Address(1 + frame.bytecode_copy)).value_or(0);
  const auto offset = static_cast<int64_t>(frame.instruction - bytecode);
  return offset >= -2 && offset / 2 < code.header.instructions ? std::optional(offset) : std::nullopt;
}

FramePtr StackReader::frame_at(Code& code, int64_t offset) {
  if (const auto known = code.frames.find(offset); known != code.frames.end()) return known->second;
  const Layout& layout = interpreter_.layout();
  RemoteMemory& memory = interpreter_.memory();
  const auto size = memory.value<int64_t>(code.header.line_table + layout.object.size);
  if (!size || *size < 0 || *size > kLargestLineTable) return nullptr;
  const auto table = memory.bytes(code.header.line_table + layout.object.bytes_data, static_cast<size_t>(*size));
  if (!table) return nullptr;
  const int line = line_at(layout.minor, *table, code.header.first_line, offset);
  ++frames_kept_;
  return code.frames[offset] = frame_named(code.name, code.file, line);
}

FramePtr StackReader::frame_named(std::string_view function, const std::string& file, int line) const {
  return make_frame(shortened(function, kLongestName), path_to_show(file), line,
                    origin_of(file) >= Origin::Package ? source_(file, line) : "");
}

FramePtr StackReader::frame_in(Address code, int offset, Time now) {
  Code* known = code_at(code, now);
  return known != nullptr ? frame_at(*known, offset) : nullptr;
}

std::optional<StackReader::Recent> StackReader::resolve(const RawFrame& raw, Time now) {
  Code* code = code_at(raw.code, now);
  if (code == nullptr) return std::nullopt;
  Recent recent{raw.code, raw.instruction, code->good_until};
  // From 3.13, a frame of this file's checks what __init__ returns. Python's own tracebacks leave it out.
  if (code->file == "__init__") return recent;
  if (const auto offset = offset_in(*code, raw)) recent.frame = frame_at(*code, *offset);
  if (recent.frame) return recent;
  codes_.erase(raw.code);
  return std::nullopt;
}

StackPtr StackReader::read(Address thread, bool runs_python, Time now) {
  const FrameChain* chain = chains_.read(thread, runs_python);
  if (chain == nullptr) return nullptr;
  if (frames_kept_ > kMostFramesKept) {
    codes_.clear();
    frames_kept_ = 0;
  }
  size_t depth = 0;
  uint64_t key = 0;
  for (const RawFrame& raw : *chain) {
    if (raw.is_shim) continue;
    if (depth == kDeepestStack) return nullptr;
    Recent& recent = depth++ < recent_.size() ? recent_[depth - 1] : recent_.emplace_back();
    if (recent.code != raw.code || recent.instruction != raw.instruction || now > recent.good_until) {
      auto resolved = resolve(raw, now);
      if (!resolved) return nullptr;
      recent = std::move(*resolved);
      recent.hash = recent.frame ? recent.frame->hash : 0;
    }
    key = combined_hash(key, recent.hash);
  }
  if (stacks_.size() > kMostStacksKept) stacks_.clear();
  StackPtr& stack = stacks_[key];
  if (stack) return stack;
  std::vector<FramePtr> frames;
  frames.reserve(depth);
  for (const Recent& recent : std::span(recent_).first(depth)) {
    if (recent.frame) frames.push_back(recent.frame);
  }
  return stack = make_stack(std::move(frames));
}

}  // namespace gpuwhy::collect::python
