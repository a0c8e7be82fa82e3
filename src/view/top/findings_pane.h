#pragma once

#include "view/top/widgets.h"

namespace gpuwhy::view {

// Findings that differ only in their GPUs and their figures. The first is the worst, and speaks for them.
struct FindingGroup {
  Item item;
  std::vector<const Finding*> findings;
  Wording words;           // of the first
  bool read_alike = true;  // all have the same summary and advice
};

// The worst first. Inside one machine of many, only the findings that bear on it count.
std::vector<FindingGroup> finding_groups(const Board& board, const TopState& state);
std::vector<Item> finding_items(const Board& board, const TopState& state);

// The worst finding is told in full before the others get more than a line each. Heights include the heading.
class FindingsPane {
 public:
  FindingsPane(const Board& board, const TopState& state, int width);

  // For the worst finding's headline and its first advice.
  int least_height() const;
  // For all of its advice, and a line each for the next two findings.
  int wanted_height() const;
  // For its first advice, and a line each for all the others.
  int list_height() const;
  // What it would use of `room`.
  int height_in(int room) const;

  void draw(Screen& screen, Area area) const;

 private:
  using Lines = std::vector<std::string>;

  // How much of a group is shown. With no advice, it has one line.
  struct Detail {
    size_t advice = 0;
    size_t where = 0;
  };

  struct Row {
    FindingGroup group;
    std::string headline;
    Lines headline_lines;
    std::vector<Lines> advice;
  };

  int height_of(size_t row, Detail detail) const;
  int height_of(const std::vector<Detail>& details) const;
  std::vector<Detail> details_in(int room) const;
  size_t first_row(const std::vector<Detail>& details, int room) const;
  void draw_row(Screen& screen, Area area, const Row& row, Detail detail) const;

  const Board& board_;
  const TopState& state_;
  std::vector<Row> rows_;
};

void draw_finding_detail(Screen& screen, Area area, const Board& board, const TopState& state);

Ink ink_of(Severity severity);

}  // namespace gpuwhy::view
