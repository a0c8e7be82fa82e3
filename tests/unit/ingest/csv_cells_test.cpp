#include "ingest/text/csv_cells.h"

#include <random>

#include "ingest/text/cell_memo.h"
#include "support.h"

namespace gpuwhy {
namespace {

std::string text_from(std::string_view alphabet, size_t size, std::mt19937& random) {
  std::string text;
  while (text.size() < size) text += alphabet[random() % alphabet.size()];
  return text;
}

TEST(CsvCells, TheFastWayAgreesWithTheGeneralOne) {
  std::mt19937 random{1};
  for (size_t round = 0; round < 2000; ++round) {
    const std::string line = text_from(",, 1-+W\xAC\t", 8 + round % 40, random);
    std::vector<std::string_view> expected;
    ingest::split_cells(line, ',', expected);
    std::vector<std::string_view> cells(expected.size());
    ASSERT_TRUE(ingest::split_plain_cells(line, ',', cells)) << line;
    std::ranges::transform(cells, cells.begin(), ingest::bare);
    ASSERT_EQ(cells, expected);
    cells.emplace_back();
    ASSERT_FALSE(ingest::split_plain_cells(line, ',', cells)) << line;
  }
}

TEST(CellMemo, NeverGivesAnotherCellsMeaning) {
  std::mt19937 random{1};
  ingest::CellMemo<std::string> memo;
  int found = 0;
  for (size_t round = 0; round < 20'000; ++round) {
    const std::string cell = text_from("00000001", round % 30, random);
    if (const std::string* meaning = memo.find(cell)) {
      ASSERT_EQ(*meaning, cell);
      ++found;
    }
    memo.remember(cell, cell);
  }
  EXPECT_GT(found, 1000);
}

}  // namespace
}  // namespace gpuwhy
