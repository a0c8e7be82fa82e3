#include "ingest/round/time_of_day_clock.h"
#include "ingest/text/cut_value.h"
#include "ingest/text/line_reader.h"
#include "model/faults/xid_tracker.h"
#include "support.h"

namespace gpuwhy::ingest {
namespace {

TEST(CutValue, IsJudgedByTheCellAbove) {
  using enum LastValue;
  struct Case {
    std::string_view cell;
    std::string_view above;
    ColumnStyle style;
    LastValue expected;
  };
  for (const auto& [cell, above, style, expected] : std::vector<Case>{
           {"9", "99 %", {}, Cut},
           {"9 %", "99 %", {}, Whole},
           {"", "99", {}, Cut},
           {"[N/", "99", {}, Cut},
           {"[N/A]", "99 %", {}, Whole},
           {"Not Act", "Not Active", {}, Cut},
           {"Active", "Not Active", {}, Whole},
           {"46.1", "46.19", {.has_fixed_decimals = true}, Cut},
           {"46.1", "46.19", {}, Whole},
           {"0x00000000", "0x0000000000000004", {}, Cut},
           {"0x0000000000000004", "0x000000000000000c", {}, Whole},
           {"46.", "", {}, MayBeCut},
           {"46", "45", {}, MayBeCut},
           {"46", "45", {.is_percent = true}, Whole},
           {"46", "45.5", {.is_percent = true}, MayBeCut},
           {"10", "45", {.is_percent = true}, MayBeCut},
           {"0", "45", {}, Whole},
           {"0", "0.5", {}, MayBeCut},
       }) {
    EXPECT_EQ(judge_last_value(cell, above, style), expected) << cell << " below " << above;
  }
}

TEST(TimeOfDayClock, LeavesOutAGapAndFollowsASlowerPace) {
  TimeOfDayClock clock;
  std::vector<double> lengths;
  for (const int second : {86398, 86399, 0, 600, 601, 661, 721, 781, 5})
    lengths.push_back(to_seconds(clock.advance({second * 1s, 24h}).value_or(-1s)));
  EXPECT_EQ(lengths, (std::vector<double>{-1, 1, 1, 1, 1, 1, 60, 60, 60}));
  EXPECT_EQ(clock.breaks(), 3);
}

TEST(XidTracker, OnlyAChangeIsANewError) {
  using enum XidTracker::Change;
  XidTracker xids;
  EXPECT_EQ(xids.update("a", 31), Earlier);
  EXPECT_EQ(xids.update("a", 31), None);
  EXPECT_EQ(xids.update("a", 79), New);
  EXPECT_EQ(xids.update("a", 0), None);
  EXPECT_EQ(xids.update("a", 79), New);
  EXPECT_EQ(xids.update("b", 0), None);
  EXPECT_EQ(xids.update("c", 48, true), New);
}

// As a slow pipe gives them.
class ByteByByte final : public os::ByteStream {
 public:
  explicit ByteByByte(std::string bytes) : bytes_(std::move(bytes)) {}

  Result<size_t> read(char* destination, size_t /*room*/) override {
    return at_ < bytes_.size() ? bytes_.copy(destination, 1, at_++) : 0;
  }
  bool is_dry() const override { return false; }
  std::optional<double> fraction_read() const override { return std::nullopt; }

 private:
  std::string bytes_;
  size_t at_ = 0;
};

std::string lines_of_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const auto low = static_cast<char>(unit & 0xFF);
    const auto high = static_cast<char>(unit >> 8);
    bytes += big_endian ? std::string{high, low} : std::string{low, high};
  }
  LineReader reader(std::make_unique<os::Input>("log", std::make_unique<ByteByByte>(bytes)));
  std::string lines;
  for (auto line = reader.next(); line && *line; line = reader.next()) lines.append((*line)->text).push_back('|');
  return lines;
}

TEST(LineReader, DecodesUtf16WhereverAReadEnds) {
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(lines_of_utf16(u"\uFEFF61 °C\r\n😀a😀😀\r\nend", big_endian), "61 °C|😀a😀😀|end|");
    EXPECT_EQ(lines_of_utf16(u"12\xDC00z\n", big_endian), "12\uFFFDz|");
  }
}

}  // namespace
}  // namespace gpuwhy::ingest
