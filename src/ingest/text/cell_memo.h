#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ingest/text/csv_cells.h"

namespace gpuwhy::ingest {

// What some recent cells of one column meant. Most columns of a log take few values: limits, clocks, percentages.
template <typename Meaning>
class CellMemo {
 public:
  // Null if it is not remembered.
  const Meaning* find(std::string_view cell) const {
    if (!fits(cell)) return nullptr;
    const Key key = key_of(cell);
    const Entry& entry = entries_[key.place()];
    return entry.key == key ? &entry.meaning : nullptr;
  }

  void remember(std::string_view cell, const Meaning& meaning) {
    if (!fits(cell)) return;
    const Key key = key_of(cell);
    entries_[key.place()] = {key, meaning};
  }

 private:
  static constexpr int kPlaceBits = 8;

  // The first, middle and last bytes, which between them are the whole cell.
  struct Key {
    uint64_t head = 0;
    uint64_t middle = 0;
    uint64_t tail = 0;
    size_t size = 0;

    size_t place() const { return (head + 3 * tail) * 0x9E3779B97F4A7C15 >> (64 - kPlaceBits); }
    bool operator==(const Key&) const = default;
  };

  struct Entry {
    Key key;
    Meaning meaning{};
  };

  static bool fits(std::string_view cell) { return !cell.empty() && cell.size() <= 3 * sizeof(uint64_t); }

  static Key key_of(std::string_view cell) {
    const char* start = cell.data();
    const size_t size = cell.size();
    if (size >= 8)
      return {bytes_at<uint64_t>(start), bytes_at<uint64_t>(start + (size - 8) / 2),
              bytes_at<uint64_t>(start + size - 8), size};
    if (size >= 4) return {bytes_at<uint32_t>(start), 0, bytes_at<uint32_t>(start + size - 4), size};
    return {bytes_at<uint8_t>(start), 0,
            bytes_at<uint8_t>(start + size / 2) * 256U + bytes_at<uint8_t>(start + size - 1), size};
  }

  std::array<Entry, size_t{1} << kPlaceBits> entries_{};
};

}  // namespace gpuwhy::ingest
