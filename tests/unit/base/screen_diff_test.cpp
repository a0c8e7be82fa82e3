#include "base/screen_diff.h"

#include <gtest/gtest.h>

#include "base/sprint.h"

namespace gpuwhy {
namespace {

ScreenDiff readable_diff(bool scrolls_at_the_last_cell = false) {
  return ScreenDiff({.append_move = [](int x, int y, std::string& out) { out += sprint("<{},{}>", x, y); },
                     .reset = "<plain>",
                     .bold = "<bold>",
                     .reverse = "<reverse>",
                     .inks = {"", "<faint>", "<good>"},
                     .scrolls_at_the_last_cell = scrolls_at_the_last_cell});
}

Grid frame(std::string_view first, std::string_view second = "", Style style = {}) {
  Grid grid(6, 2, true);
  Area area = grid.area();
  grid.put(area.take_top(), first, style);
  grid.put(area, second);
  return grid;
}

TEST(ScreenDiff, WritesOnlyWhatChanged) {
  ScreenDiff diff = readable_diff();
  EXPECT_EQ(diff.update(frame("ab cd", "e")), "<0,0>ab<3,0>cd<0,1>e");
  EXPECT_EQ(diff.update(frame("ab cd", "e")), "");
  EXPECT_EQ(diff.update(frame("aX c", "e")), "<1,0>X<4,0> ");
}

TEST(ScreenDiff, LeavesTheStylePlain) {
  ScreenDiff diff = readable_diff();
  EXPECT_EQ(diff.update(frame("ab", "c", {Ink::Good, true})), "<0,0><plain><bold><good>ab<0,1><plain>c");
  EXPECT_EQ(diff.update(frame("ab", "c", {.reverse = true})), "<0,0><plain><reverse>ab<plain>");
}

TEST(ScreenDiff, PlacesTheCursorAgainAfterAWideCharacter) {
  ScreenDiff diff = readable_diff();
  EXPECT_EQ(diff.update(frame("日本e\u0301")), "<0,0>日<2,0>本<4,0>e\u0301");
  EXPECT_EQ(diff.update(frame("a日")), "<0,0>a日<3,0>  ");
  EXPECT_EQ(diff.update(frame("a")), "<1,0>  ");
}

TEST(ScreenDiff, StartsFromAClearScreenAfterAResizeOrWhenToldTo) {
  ScreenDiff diff = readable_diff();
  EXPECT_TRUE(diff.needs_clearing(frame("a")));
  diff.update(frame("a"));
  EXPECT_FALSE(diff.needs_clearing(frame("b")));
  EXPECT_TRUE(diff.needs_clearing(Grid(7, 2, true)));
  diff.forget();
  EXPECT_EQ(diff.update(frame("a")), "<0,0>a");
}

TEST(ScreenDiff, LeavesOutTheLastCellWhereWritingItWouldScroll) {
  EXPECT_EQ(readable_diff(true).update(frame("abcdef", "ghijkl")), "<0,0>abcdef<0,1>ghijk");
  EXPECT_EQ(readable_diff(true).update(frame("", "ghij日")), "<0,1>ghij");
}

}  // namespace
}  // namespace gpuwhy
