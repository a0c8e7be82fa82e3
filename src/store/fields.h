#pragma once

#include <map>
#include <protozero/pbf_reader.hpp>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "base/time.h"

// Reads a protobuf message that may be damaged.
namespace gpuwhy::store {

using Numbers = std::vector<int64_t>;

inline constexpr size_t kMostItems = size_t{1} << 22;  // of a block: observations, readings and events together

// protozero reports bad bytes by exception; the decoder does the same, and decode_block() catches both.
inline void require(bool condition, const char* problem) {
  if (!condition) throw std::runtime_error(problem);
}

// A message's fields by number, so that their order on the wire does not matter and unknown ones are passed over.
class Fields {
 public:
  explicit Fields(std::string_view bytes) {
    protozero::pbf_reader reader(bytes.data(), bytes.size());
    while (reader.next()) {
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        const uint32_t field = reader.tag();
        numbers_[field] = reader.get_uint64();
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        auto& list = texts_[reader.tag()];
        const auto view = reader.get_view();
        list.emplace_back(view.data(), view.size());
      } else {
        reader.skip();
      }
    }
  }

  bool has(uint32_t field) const { return numbers_.contains(field); }
  uint64_t number(uint32_t field) const { return has(field) ? numbers_.at(field) : 0; }
  int64_t signed_number(uint32_t field) const { return protozero::decode_zigzag64(number(field)); }

  std::span<const std::string_view> all(uint32_t field) const {
    const auto found = texts_.find(field);
    return found == texts_.end() ? std::span<const std::string_view>() : found->second;
  }
  std::string_view text(uint32_t field) const { return all(field).empty() ? "" : all(field).back(); }

  Numbers packed(uint32_t field, bool zigzag) const {
    Numbers numbers;
    for (const std::string_view bytes : all(field)) {
      for (const char* next = bytes.data(); next != bytes.data() + bytes.size();) {
        const uint64_t raw = protozero::decode_varint(&next, bytes.data() + bytes.size());
        numbers.push_back(zigzag ? protozero::decode_zigzag64(raw) : static_cast<int64_t>(raw));
        require(numbers.size() <= kMostItems, "a list is too long");
      }
    }
    return numbers;
  }

  Numbers deltas(uint32_t field) const {
    Numbers numbers = packed(field, true);
    uint64_t total = 0;  // unsigned, so that overflow is defined
    for (int64_t& number : numbers) number = static_cast<int64_t>(total += static_cast<uint64_t>(number));
    return numbers;
  }

 private:
  std::map<uint32_t, uint64_t> numbers_;
  std::map<uint32_t, std::vector<std::string_view>> texts_;
};

inline Duration offset(int64_t micros) {
  require(micros >= -kLongestDuration.count() && micros <= kLongestDuration.count(), "a time is out of range");
  return Duration{micros};
}

inline Duration span(int64_t micros) {
  require(micros >= 0, "a span is negative");
  return offset(micros);
}

}  // namespace gpuwhy::store
