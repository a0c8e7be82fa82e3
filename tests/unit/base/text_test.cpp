#include <gtest/gtest.h>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/text_width.h"
#include "base/time.h"
#include "base/units.h"

namespace gpuwhy {
namespace {

TEST(SafeText, KeepsTextAndReplacesWhatSteersATerminal) {
  EXPECT_EQ(printable("naïve 訓練 🚀"), "naïve 訓練 🚀");
  EXPECT_EQ(printable("a\x1b[2J\tb\n"), "a�[2J b ");
  EXPECT_EQ(printable("\xC2\x9B"), "�");                           // the one-character form of ESC [
  EXPECT_EQ(printable(std::string{'\xE2', '\x80', '\xAE'}), "�");  // right-to-left override
  EXPECT_EQ(printable("\xE0\x80\x9B"), "�");                       // ESC in too many bytes
  EXPECT_EQ(printable("\xF8x\xE8\xA8"), "�x��");
}

TEST(SafeText, ShortensBetweenCharacters) {
  EXPECT_EQ(shortened("訓練訓練訓練", 5), "訓練...");
  EXPECT_EQ(shortened("short", 5), "short");
}

TEST(SafeText, CellsAreNeverFormulas) {
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell("\t@SUM(A1)"), "' @SUM(A1)");
  EXPECT_EQ(csv_cell("say \"a,b\""), "\"say \"\"a,b\"\"\"");
  EXPECT_EQ(csv_cell(""), "");
}

TEST(Time, ParsesDurations) {
  EXPECT_EQ(parse_duration("1h30m").value(), 90min);
  EXPECT_EQ(parse_duration("250ms").value(), 250ms);
  EXPECT_EQ(parse_duration("1.5").value(), 1500ms);
  EXPECT_EQ(parse_duration("1e300d").value(), from_seconds(1e300));
  for (const char* text : {"", "-1s", "10x", "s", "nan", "1m30"}) EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Units, ReadAsPeopleSayThem) {
  EXPECT_EQ(human_duration(0.3), "0.3 s");
  EXPECT_EQ(human_duration(900), "15 min");
  EXPECT_EQ(human_bytes_of(18.2 * kGiB, 80 * kGiB), "18.2 of 80.0 GiB");
  EXPECT_EQ(percent(0.002), "<1%");
  EXPECT_EQ(counted(1.04, "core"), "1 core");
  EXPECT_EQ(listed({"a", "b", "c"}), "a, b and c");
}

TEST(SafeText, IsCutBetweenCharacters) {
  EXPECT_EQ(first_characters("a訓練", 2), "a訓");
  EXPECT_EQ(first_bytes("a訓練", 6), "a訓");
  EXPECT_EQ(first_bytes("a訓練", 99), "a訓練");
}

TEST(TextWidth, CountsATerminalsColumns) {
  EXPECT_EQ(columns_of("山田🚀"), 6);
  EXPECT_EQ(columns_of("e\u0301"), 1);
  EXPECT_EQ(columns_of("\u0915\u093E"), 2);  // a consonant and a spacing vowel sign
  EXPECT_EQ(columns_of("▁█…°\xFF"), 5);
}

TEST(TextWidth, WordsWrapByColumns) {
  using Lines = std::vector<std::string>;
  const auto words = split_words("ab 山田 --long-option");
  EXPECT_EQ(wrap_words(words, 7, LongWords::Overflow), (Lines{"ab 山田", "--long-option"}));
  EXPECT_EQ(wrap_words(words, 6, LongWords::Split), (Lines{"ab", "山田", "--long", "-optio", "n"}));
}

}  // namespace
}  // namespace gpuwhy
