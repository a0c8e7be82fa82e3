#include "store/stack_codec.h"

#include "base/safe_text.h"
#include "store/varints.h"
#include "store/wire.h"

namespace gpuwhy::store {
namespace {

constexpr size_t kMostFrames = size_t{1} << 18;
constexpr size_t kLongestFrameText = 1024;  // characters
constexpr int kShareDecimals = 6;

// For a value that a later release may have added.
template <typename Enum>
Enum known_or(uint64_t number, Enum last, Enum otherwise) {
  return number <= static_cast<uint64_t>(last) ? static_cast<Enum>(number) : otherwise;
}

}  // namespace

std::string encode_frame(const Frame& frame) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_string(wire::kFunction, frame.function);
  message.add_string(wire::kFile, frame.file);
  message.add_int32(wire::kLine, frame.line);
  if (!frame.source.empty()) message.add_string(wire::kSource, frame.source);
  return bytes;
}

FramePtr decode_frame(const Fields& fields) {
  const auto text = [&](uint32_t field) { return shortened(fields.text(field), kLongestFrameText); };
  return make_frame(text(wire::kFunction), text(wire::kFile), static_cast<int>(fields.number(wire::kLine) & INT32_MAX),
                    text(wire::kSource));
}

uint64_t StackEncoder::position_of(const Stack& stack) {
  const auto [known, is_new] = stacks_.try_emplace(stack.hash, stacks_.size());
  if (!is_new) return known->second;
  Varints frames;
  for (const FramePtr& frame : stack.frames) {
    const auto [slot, is_a_new_frame] = frames_.try_emplace(frame->hash, frames_.size());
    if (is_a_new_frame) tables_.emplace_back(wire::kFrame, encode_frame(*frame));
    frames.add(slot->second);
  }
  protozero::pbf_writer message(tables_.emplace_back(wire::kStack, "").second);
  frames.write(message, wire::kStackFrames);
  return known->second;
}

std::string StackEncoder::encode(const Stacks& stacks, int64_t position, Time sample_time) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_uint64(wire::kStacksSample, position);
  message.add_enum(wire::kAccess, static_cast<int32_t>(stacks.access));
  message.add_string(wire::kPythonVersion, stacks.python_version);
  Varints offsets;
  Varints spans;
  Varints roles;
  Varints states;
  Varints positions;
  for (const StackSample& sample : stacks.samples) {
    offsets.add_delta((sample.time - sample_time).count());
    spans.add_delta(sample.span.count());
    roles.add(static_cast<uint64_t>(sample.role));
    states.add(static_cast<uint64_t>(sample.state));
    positions.add(position_of(*sample.stack));
  }
  offsets.write(message, wire::kStackOffsets);
  spans.write(message, wire::kStackSpans);
  roles.write(message, wire::kRoles);
  states.write(message, wire::kThreadStates);
  positions.write(message, wire::kStackPositions);
  return bytes;
}

void StackEncoder::add_tables(protozero::pbf_writer& block) const {
  for (const auto& [field, bytes] : tables_) block.add_bytes(field, bytes);
}

StackDecoder::StackDecoder(const Fields& block) {
  require(block.all(wire::kFrame).size() + block.all(wire::kStack).size() <= kMostFrames, "there are too many frames");
  std::vector<FramePtr> table;
  for (const std::string_view bytes : block.all(wire::kFrame)) table.push_back(decode_frame(Fields(bytes)));
  size_t uses = 0;
  for (const std::string_view bytes : block.all(wire::kStack)) {
    std::vector<FramePtr> frames;
    for (const int64_t position : Fields(bytes).packed(wire::kStackFrames, false)) {
      require(static_cast<uint64_t>(position) < table.size() && ++uses <= kMostItems, "a stack's frames are wrong");
      frames.push_back(table[position]);
    }
    require(frames.size() <= kDeepestStack, "a stack is too deep");
    stacks_.push_back(make_stack(std::move(frames)));
  }
}

Stacks StackDecoder::decode(const Fields& fields, Time sample_time) {
  Stacks stacks{known_or(fields.number(wire::kAccess), StackAccess::UnknownVersion, StackAccess::NotTried),
                shortened(fields.text(wire::kPythonVersion), kLongestFrameText)};
  const Numbers offsets = fields.deltas(wire::kStackOffsets);
  const Numbers spans = fields.deltas(wire::kStackSpans);
  const Numbers roles = fields.packed(wire::kRoles, false);
  const Numbers states = fields.packed(wire::kThreadStates, false);
  const Numbers positions = fields.packed(wire::kStackPositions, false);
  for (const Numbers* list : {&spans, &roles, &states, &positions})
    require(list->size() == offsets.size(), "the lists of stack samples differ in length");
  samples_ += offsets.size();
  require(samples_ <= kMostItems, "the block is too large");
  for (size_t i = 0; i < offsets.size(); ++i) {
    require(static_cast<uint64_t>(positions[i]) < stacks_.size(), "a sample has no stack");
    if (static_cast<uint64_t>(roles[i]) > static_cast<uint64_t>(ThreadRole::Pinner)) continue;
    stacks.samples.push_back({sample_time + offset(offsets[i]), span(spans[i]), static_cast<ThreadRole>(roles[i]),
                              known_or(states[i], ThreadState::Collecting, ThreadState::Unknown),
                              stacks_[positions[i]]});
  }
  return stacks;
}

std::string encode_hot_spot(const HotSpot& spot) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  if (spot.frame) message.add_message(wire::kSpotFrame, encode_frame(*spot.frame));
  message.add_string(wire::kSpotActivity, std::string(name_of(spot.activity)));
  message.add_enum(wire::kSpotRole, static_cast<int32_t>(spot.role));
  message.add_sint64(wire::kSpotShare, to_fixed(spot.share, kShareDecimals));
  if (spot.rank) message.add_sint32(wire::kSpotRank, *spot.rank);
  return bytes;
}

std::optional<HotSpot> decode_hot_spot(const Fields& fields) {
  const auto activity = activity_named(fields.text(wire::kSpotActivity));
  if (!activity) return std::nullopt;
  HotSpot spot{.activity = *activity,
               .role = known_or(fields.number(wire::kSpotRole), ThreadRole::Pinner, ThreadRole::Main),
               .share = std::clamp(from_fixed(fields.signed_number(wire::kSpotShare), kShareDecimals), 0.0, 1.0)};
  if (!fields.all(wire::kSpotFrame).empty()) spot.frame = decode_frame(Fields(fields.text(wire::kSpotFrame)));
  if (fields.has(wire::kSpotRank)) spot.rank = static_cast<int>(fields.signed_number(wire::kSpotRank));
  return spot;
}

}  // namespace gpuwhy::store
