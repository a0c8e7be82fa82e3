#pragma once

#include <iterator>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <utility>

namespace gpuwhy::store {

// A packed list, kept as it will be written.
class Varints {
 public:
  void add(uint64_t number) {
    all_zero_ = all_zero_ && number == 0;
    if (number < 0x80) [[likely]] {
      bytes_.push_back(static_cast<char>(number));
    } else {
      protozero::write_varint(std::back_inserter(bytes_), number);
    }
  }
  void add_delta(int64_t number) { add(protozero::encode_zigzag64(number - std::exchange(last_, number))); }

  void write(protozero::pbf_writer& message, uint32_t field) const {
    if (!bytes_.empty()) message.add_bytes(field, bytes_);
  }
  void write_unless_all_zero(protozero::pbf_writer& message, uint32_t field) const {
    if (!all_zero_) write(message, field);
  }

  // For a list of deltas that are all multiples of `divisor`.
  Varints divided_by(int64_t divisor) const {
    Varints quotients;
    for (const char *next = bytes_.data(), *end = next + bytes_.size(); next != end;)
      quotients.add(
          protozero::encode_zigzag64(protozero::decode_zigzag64(protozero::decode_varint(&next, end)) / divisor));
    return quotients;
  }

 private:
  std::string bytes_;
  int64_t last_ = 0;
  bool all_zero_ = true;
};

}  // namespace gpuwhy::store
